"""Users' assets, factors and covariances as tables on one index, and those tables as arrays.

``data["y"]`` is a Series for one asset and a DataFrame for many. ``data["x"]`` has a column for
each factor, or for each (asset, factor) with shared betas. ``data["covariance"]``, if it is
supplied, has each date's matrix along a row.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_afts.inputs import plausibility, validation
from pymc_afts.inputs.dates import is_dated, name_dates
from pymc_afts.inputs.guesses import CheckData
from pymc_afts.models.specification import Data


def asset_table(y: Any) -> pd.DataFrame:
    """A column for each asset, with NaN where it was not observed."""
    frame = validation.as_frame(y, "y", trim=False)
    _require_distinct(frame.columns, "y")
    if len(empty := frame.columns[frame.isna().all()]):
        raise ValueError(f"Column {empty[0]!r} of y has no values.")
    return frame


def joined(y: Any, x: Any, covariance: Any, lag: int) -> Data:
    """The inputs on the dates that they all have. An asset may be NaN on any of them."""
    frame = asset_table(y)
    if x is None or np.isscalar(x):
        raise ValueError("x is needed: the factors whose betas move.")
    given = {"x": x, "covariance": covariance}
    regressors = regressor_tables(given, frame.columns)
    for name, table in regressors.items():
        if not isinstance(given[name], pd.Series | pd.DataFrame | Mapping):
            if len(table) != len(frame):
                raise ValueError(f"{name} has {len(table)} rows and no dates, but y has {len(y)}.")
            regressors[name] = pd.DataFrame(table).set_axis(frame.index)
    # As one series, this is missing only where every asset is.
    either = frame.max(axis=1)
    is_pandas = isinstance(y, pd.Series | pd.DataFrame)
    data = validation.join_regressors(either if is_pandas else either.to_numpy(), **regressors)
    _require_distinct(data["x"].columns, "x")
    single = validation.as_series(y) if frame.shape[1] == 1 else frame
    y = single.loc[data["y"].index].set_axis(data["y"].index)
    # A date whose factors are missing counts as not observed, so any values can stand in for them.
    y = y.mask(data["y"].isna() | data["x"].isna().any(axis=1).shift(lag, fill_value=False), axis=0)
    return {"y": y} | {name: data[name].ffill() for name in regressors}


def later_assets(y: Any, fitted: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    """Observations of the fitted assets that come after the fitted dates."""
    if fitted.ndim == 1:
        return validation.as_later(y, fitted.index)
    frame = validation.as_later_frame(y, fitted.index)
    if not isinstance(y, pd.DataFrame) and frame.shape[1] == fitted.shape[1]:
        frame = frame.set_axis(fitted.columns, axis=1)
    if len(absent := fitted.columns.difference(frame.columns)):
        raise ValueError(f"y_later lacks the fitted assets {list(absent)}.")
    return frame[fitted.columns]


def regressor_tables(given: Mapping[str, Any], assets: pd.Index) -> dict[str, Any]:
    """Whichever of ``x`` and ``covariance`` are given, each with a row for each date."""
    readers = {"x": _factor_table, "covariance": _covariance_table}
    return {
        k: readers[k](v, assets) if k in readers else v for k, v in given.items() if v is not None
    }


def _factor_table(x: Any, assets: pd.Index) -> Any:
    """Common factors as they are; each asset's own in columns ordered by asset, then factor."""
    if isinstance(x, Mapping):
        x = pd.concat({name: pd.DataFrame(part) for name, part in x.items()}, axis=1, sort=True)
        if len(x.columns) == len(x.columns.unique(0)) and set(x.columns.unique(0)) != set(assets):
            return x.droplevel(1, axis=1)
    if isinstance(x, np.ndarray) and x.ndim == 3:
        if x.shape[1] != len(assets):
            raise ValueError(f"x is dates x assets x factors, {x.shape}, but y has {len(assets)}.")
        columns = pd.MultiIndex.from_product([assets, range(x.shape[2])])
        x = pd.DataFrame(x.reshape(len(x), -1), columns=columns)
    if not isinstance(x, pd.DataFrame) or x.columns.nlevels == 1:
        return x
    if x.columns.nlevels == 2 and not assets.isin(x.columns.unique(0)).all():
        x = x.swaplevel(axis=1)
    columns = pd.MultiIndex.from_product([assets, x.columns.unique(1)])
    if absent := [column for column in columns if column not in x.columns]:
        raise ValueError(
            "For shared betas, x needs a column for each asset of y and each factor, "
            f"but it lacks {absent[0]}."
        )
    return x[columns] if len(assets) > 1 else x[columns].droplevel(0, axis=1)


def _covariance_table(covariance: Any, assets: pd.Index) -> Any:
    """One matrix a row, from matrices or from variances by date."""
    count = len(assets)
    if isinstance(covariance, pd.DataFrame) and covariance.shape[1] == count > 1:
        if len(absent := assets.difference(covariance.columns)):
            raise ValueError(f"covariance lacks the assets {list(absent)}.")
        covariance = covariance[assets]
    if isinstance(covariance, pd.DataFrame) and covariance.index.nlevels == 2:
        covariance = covariance.unstack().reindex(columns=pd.MultiIndex.from_product(2 * [assets]))
    values = np.asarray(covariance, dtype=float)
    if values.shape[1:] == (count,):
        values = values[:, :, None] * np.eye(count)
    if not values.ndim or values.size != len(values) * count**2:
        raise ValueError(
            f"covariance must hold {count} variances or a {count} x {count} matrix for each date, "
            f"but has shape {np.shape(covariance)}."
        )
    dates = covariance.index if isinstance(covariance, pd.Series | pd.DataFrame) else None
    columns = pd.MultiIndex.from_product(2 * [range(count)])
    return pd.DataFrame(values.reshape(len(values), -1), dates, columns)


def is_one_matrix(covariance: Any, assets: pd.Index) -> bool:
    """Whether a supplied covariance is the same on all dates."""
    if isinstance(covariance, pd.DataFrame) and is_dated(covariance.index):
        return False
    return np.shape(covariance) == (len(assets),) * 2 or (np.ndim(covariance), len(assets)) == (
        0,
        1,
    )


def roots(covariance: pd.DataFrame) -> np.ndarray:
    """The Cholesky factor of each date's covariance."""
    count = round(covariance.shape[1] ** 0.5)
    matrices = covariance.to_numpy().reshape(-1, count, count)
    if not (valid := is_covariance(matrices)).all():
        dates = name_dates(covariance.index[~valid])
        raise ValueError(f"covariance is not symmetric and positive definite at {dates}.")
    return np.linalg.cholesky(matrices)


def is_covariance(matrices: np.ndarray) -> np.ndarray:
    sizes = np.linalg.eigvalsh(matrices)
    asymmetry = abs(matrices - matrices.mT).max(axis=(-1, -2))
    return (sizes[..., 0] > 1e-14 * sizes[..., -1]) & (asymmetry <= 1e-8 * sizes[..., -1])


def require_usable(data: Data, lag: int, check_data: CheckData) -> None:
    """Refuse data from which no beta can be learnt, or that look corrupt."""
    for name, series in pd.DataFrame(data["y"]).items():
        what = f"Column {name!r} of y" if data["y"].ndim > 1 else "y"
        try:
            plausibility.require_enough(series, lag, check_data)
        except ValueError as error:
            raise ValueError(what + str(error).removeprefix("y")) from None
        plausibility.require_plausible(series, check_data, what)
    x = factor_values(data)[: len(data["x"]) - lag]
    if len(empty := factor_names(data)[~x.any(axis=(0, 1))]):
        raise ValueError(f"Factor {empty[0]!r} of x is zero on every date, so it has no beta.")


def asset_names(data: Data) -> pd.Index:
    return pd.DataFrame(data["y"]).columns


def factor_names(data: Data) -> pd.Index:
    return data["x"].columns.unique(data["x"].columns.nlevels - 1)


def factor_values(data: Data) -> np.ndarray:
    """(dates, assets, factors), where common factors have one row for all the assets."""
    x, count = data["x"], len(factor_names(data))
    return x.to_numpy().reshape(len(x), x.shape[1] // count, count)


def _require_distinct(columns: pd.Index, what: str) -> None:
    if columns.has_duplicates:
        raise ValueError(f"{what} has two columns named {columns[columns.duplicated()][0]!r}.")
