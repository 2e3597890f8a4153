"""`Fit`: a posterior with its model and data, and the way to every result."""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from pymc_afts.components.mixture import Mixture
from pymc_afts.inference.posterior import attempts, sample_prior
from pymc_afts.inference.settings import checked
from pymc_afts.inputs.guesses import CheckData, checking
from pymc_afts.inputs.plausibility import require_later
from pymc_afts.inputs.validation import one_of
from pymc_afts.models.origins import fixed_values, origins
from pymc_afts.models.specification import Data, Draws, Source
from pymc_afts.numerics.batches import size, thin
from pymc_afts.parallel import core_count
from pymc_afts.pooling.model import build as build_panel
from pymc_afts.results import betas, checks, panels, regimes, storage
from pymc_afts.results.checks import Check, Finding
from pymc_afts.results.forecast import Forecast
from pymc_afts.results.laws import Laws, assets_of
from pymc_afts.results.predictions import Predictions
from pymc_afts.results.storage import fingerprints
from pymc_afts.summaries import draws as posterior

_APPROXIMATIONS = {"advi": "approximate (ADVI)", "variational": "approximate (unchecked)"}
_METHODS = {
    "nuts": "NUTS",
    "advi": "ADVI (approximate)",
    "variational": "Approximate, and unchecked",
    "fixed": "All parameters fixed",
}


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A posterior, with the model and data that it belongs to.

    Attributes
    ----------
    idata : DataTree
        For ArviZ. Its ``log_likelihood`` group is computed when first read.

    Examples
    --------
    >>> fit = afts.fit(afts.gjr_garch(y))
    >>> table, findings, volatility = fit.summary(), fit.check(), fit.volatility()
    """

    idata: xr.DataTree
    sources: tuple[Source, ...]
    _states: dict[int, Draws] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.sources and "log_likelihood" not in self.idata.children:
            self.idata["log_likelihood"] = posterior.lazy_log_likelihood(self.idata, self.sources)

    @classmethod
    def from_idata(cls, model: pm.Model, idata: xr.DataTree) -> Self:
        """Wrap the result of sampling `model` yourself, as with ``pm.sample``.

        One chain with no sampler statistics, as from ``pm.fit``, is approximate and unchecked.
        """
        if "posterior" not in idata.children:
            raise ValueError("idata has no posterior group.")
        idata, found = idata.copy(), origins(model.root)
        fixed = {}
        for origin in found:
            _require_same_data(idata, origin)
            for name, value in fixed_values(model, origin).items():
                variable = origin.source.named(name)
                fixed[variable] = [f"{variable}_dim_{i}" for i in range(value.ndim)], value
        if fixed:
            known = (
                idata["constant_data"].to_dataset() if "constant_data" in idata else xr.Dataset()
            )
            idata["constant_data"] = known.assign(fixed)
        if not (len(found) == 1 and found[0].is_all_of(model.root)):
            idata["posterior"].attrs["extended"] = 1
        return cls(idata, tuple(source for origin in found for source in origin.sources))

    def __getitem__(self, name: Hashable) -> Self:
        """The fit of one column of a panel, or of one named model among several."""
        columns = [source for source in self.sources if source.series == str(name)]
        if len(columns) == 1:
            return self._of(columns[0])
        if not (chosen := tuple(source for source in self.sources if source.name == name)):
            raise KeyError(f"No one series {name!r} among {self._names}.")
        return replace(self, sources=chosen)

    @property
    def source(self) -> Source:
        if len(self.sources) != 1:
            names = self._names
            raise ValueError(
                f"This needs one series, but the fit has {names}. Pick with fit[name]."
            )
        return self.sources[0]

    @property
    def standalone(self) -> Source:
        """The source, for a refit: it must be the whole of the model that was fitted."""
        if self.idata["posterior"].attrs.get("extended"):
            raise ValueError("This series was fitted in an extended model: rebuild and fit that.")
        return self.source

    @property
    def y(self) -> pd.Series | pd.DataFrame:
        """The fitted data."""
        return self.source.data["y"]

    @property
    def dates(self) -> pd.Index:
        """The dates that have a likelihood term."""
        return self.source.spec.scored(self.source.data)

    @property
    def model(self) -> pm.Model:
        """The model of the series or panel, built anew."""
        if self._is_panel:
            return build_panel(self.sources, nested=False)
        return self.source.spec.build(self.source.data, self.source.name, nested=False)

    @property
    def method(self) -> str:
        """One of "nuts", "advi", "fixed" and, for your own approximation, "variational"."""
        group = self.idata["posterior"]
        has_statistics = len(self.idata.children.get("sample_stats", ())) > 0
        is_sampled = has_statistics or group.sizes.get("chain", 1) > 1
        return group.attrs.get("method", "nuts" if is_sampled else "variational")

    @property
    def approximate(self) -> bool:
        return self.method in ("advi", "variational")

    @cached_property
    def draws(self) -> Draws:
        """Each parameter of the likelihood, with a leading axis of draws."""
        return posterior.parameter_draws(self.idata, self.source)

    def summary(self, prob: float = 0.9) -> pd.DataFrame:
        """Each parameter's mean, sd and central interval and, for NUTS, its ESS and R-hat."""
        table = posterior.estimates(self.idata["posterior"], prob)
        if self.method == "nuts":
            table = table.join(self._diagnostics)
            table.insert(
                5, "ess_tail", posterior.diagnostics(self.idata["posterior"], ["ess_tail"])
            )
        return table.rename_axis(columns=_APPROXIMATIONS.get(self.method))

    def check(self) -> Check:
        """Convergence and residual tests, in plain words, with what to do about a failure."""
        found = [
            finding
            for source, name in zip(self.sources, self._names, strict=True)
            for finding in self._of(source)._adequacy(name, source.series is None)
        ]
        return Check(self.convergence, tuple(found))

    @cached_property
    def convergence(self) -> tuple[Finding, ...]:
        """The part of `check` that judges the sampler."""
        group = self.idata["posterior"]
        if self.method == "nuts":
            return tuple(checks.of_nuts(self.idata, self._diagnostics, posterior.scalars(group)))
        if self.method == "variational":
            return tuple(checks.of_unchecked())
        return tuple(checks.of_advi(group.attrs)) if self.approximate else ()

    @property
    def converged(self) -> bool:
        """Whether the draws can be trusted to represent the posterior."""
        return not checks.problems(self.convergence)

    def volatility(self, prob: float = 0.9, kind: str = "predicted") -> pd.DataFrame:
        """The standard deviation of each date given earlier ones: mean, lower and upper.

        Stochastic volatility also has the `kind`s "filtered" and "smoothed": the hidden volatility
        itself, given the dates up to it or all dates.
        """
        spec, data, draws = self.source.spec, self.source.data, self._path_draws()
        if one_of(kind, "kind", ("predicted", "filtered", "smoothed")) == "predicted":
            values = spec.volatility(data, draws)
        else:
            values = spec.latent_volatility(data, draws, kind)
        return posterior.band(values, self.dates, prob)

    def fitted(self) -> Any:
        """The mean of each date given earlier ones."""
        return self._fitted.mean()

    def residuals(self) -> Any:
        """One-step prediction errors, in standard deviations."""
        return (self.y.loc[self.dates] - self._fitted.mean()) / self._fitted.volatility()

    def pit(self) -> Any:
        """The one-step probability of a value below each date's: uniform, if the model is right."""
        return self._fitted.map("pit", Mixture.cdf, self.y.loc[self.dates])

    def regime_probabilities(
        self, kind: str = "smoothed", prob: float | None = None
    ) -> pd.DataFrame:
        """Dates by regimes, given the data before, up to or of all dates.

        Those `kind`s are "predicted", "filtered" and "smoothed". With `prob`, each regime has a
        mean, lower and upper column.
        """
        return regimes.probabilities(self.source, self.draws, kind, prob)

    def regime_paths(self, draws: int = 100, random_seed: Any = None) -> pd.DataFrame:
        """Whole paths of regimes from their posterior: dates by draws."""
        return regimes.paths(self.source, self.draws, draws, np.random.default_rng(random_seed))

    def episodes(self, regime: int | None = None) -> pd.DataFrame:
        """Each spell in which one regime is likeliest: its start, end and mean probability."""
        return regimes.episodes(self.regime_probabilities(), regime)

    def durations(self, quantiles: Sequence[float] = (0.05, 0.5, 0.95)) -> pd.DataFrame:
        """Quantiles of each regime's expected length, 1 / (1 - stay). It may have no mean."""
        return regimes.durations(self.draws, quantiles)

    def regime_means(self, quantiles: Sequence[float] = (0.05, 0.5, 0.95)) -> pd.DataFrame:
        """Quantiles of the level that y would settle at if each regime lasted."""
        return regimes.means(self.source, self.draws, quantiles)

    def betas(
        self, kind: str = "smoothed", prob: float = 0.9, random_seed: Any = 0
    ) -> pd.DataFrame:
        """Beta by date, given all dates or ("predicted") earlier ones: mean, lower and upper."""
        return betas.table(self.idata, self.source, kind, prob, random_seed)

    def beta_paths(self, random_seed: Any = None) -> xr.DataArray:
        """Whole paths of beta from their posterior."""
        return betas.draws(self.idata, self.source, random_seed)

    def by_date(self) -> pd.DataFrame:
        """Whichever of `betas`, `regime_probabilities` and `volatility` suits the model."""
        if self.source.spec.subject == "regimes":
            return self.regime_probabilities().add_prefix("regime_")
        return self.betas() if self.source.spec.subject == "betas" else self.volatility()

    def prior(self, draws: int = 1000, random_seed: Any = None) -> xr.Dataset:
        """Draws of the parameters from their priors."""
        return sample_prior(self.source, draws, np.random.default_rng(random_seed))

    def forecast(
        self,
        horizon: int = 1,
        *,
        paths: int | None = None,
        random_seed: Any = None,
        check_data: CheckData = True,
        **regressors: Any,
    ) -> Forecast:
        """Forecast the next `horizon` dates. A model with regressors needs their values, as x=.

        By default there are 10,000 `paths`, and more behind the risk of a total.
        """
        with checking(check_data):
            return Forecast.of(self.source, self._filtered, horizon, paths, random_seed, regressors)

    def predict(
        self, y_later: Any, *, check_data: CheckData = True, **regressors: Any
    ) -> Predictions:
        """Predict each later date from all dates before it, without refitting."""
        with checking(check_data):
            return self.score(self._later(y_later, regressors))

    def score(self, later: Data) -> Predictions:
        """`predict`, for data that the specification has validated."""
        states = self.source.spec.hidden_states
        draws = posterior.affordable(self.draws, later["y"].size * states, 4000 // max(states, 4))
        return Predictions.of(self.source, self._filtered(size(draws)), later)

    def update(self, y_later: Any, *, check_data: CheckData = True, **options: Any) -> "Fit":
        """Refit on the longer series, with nothing to compile.

        `options` are the later regressors, and keywords of `fit`; by default, this fit's.
        """
        spec, data = self.standalone.spec, self.source.data
        if spec.by_date:
            raise ValueError(
                "This model's mean= ends with its dates: build the longer one, and fit it."
            )
        regressors = {name: options.pop(name) for name in data.keys() & options.keys()}
        with checking(check_data):
            later = self._later(y_later, regressors)
        longer = {name: pd.concat([data[name], later[name]]) for name in data}
        longer["y"].attrs = dict(self.y.attrs)
        settings = self.settings if options.get("method", self.method) == self.method else {}
        model = spec.build(longer, self.source.name, nested=False)
        options.setdefault("progressbar", True)
        return warned(fit_quietly(model, **settings | options))

    @property
    def settings(self) -> dict[str, Any]:
        """The method and sampler keywords that this fit was given."""
        attrs = self.idata["posterior"].attrs
        given = {k.removeprefix("given_"): v for k, v in attrs.items() if k.startswith("given_")}
        return {"method": "advi" if self.method == "advi" else "nuts"} | given

    def save(self, path: str | Path) -> None:
        """Write one netCDF file, which `load` and ArviZ open. A failed save changes nothing."""
        storage.write(path, self.idata, self.sources)

    def plot(self, ax: Any = None, units: str | None = None) -> Any:
        """The picture that suits the model: its volatility band, regimes or betas."""
        from pymc_afts import plots

        return plots.overview(self, ax, units)

    @property
    def _names(self) -> list[str]:
        return [source.name if source.series is None else source.series for source in self.sources]

    @property
    def _is_panel(self) -> bool:
        return len(self.sources) > 1 and len({source.name for source in self.sources}) == 1

    def _of(self, source: Source) -> Self:
        if source.series is None:
            return replace(self, sources=(source,))
        alone = replace(source, series=None)
        return replace(self, idata=panels.of_series(self.idata, source), sources=(alone,))

    @cached_property
    def _diagnostics(self) -> pd.DataFrame:
        return posterior.diagnostics(self.idata["posterior"], ["ess_bulk", "r_hat"])

    @cached_property
    def _fitted(self) -> Laws:
        entries = 40 * self.y.size * self.source.spec.hidden_states
        draws = posterior.affordable(self.draws, entries, most=40, least=4)
        blocks = [self.source.spec.one_step(self.source.data, draws)]
        return Laws(blocks, self.dates, assets_of(self.y))

    def _later(self, y: Any, regressors: dict[str, Any]) -> Data:
        later = self.source.spec.later(self.source.data, y, **regressors)
        require_later(self.source.data, later)
        later["y"].attrs = self.y.attrs | later["y"].attrs
        return later

    def _filtered(self, most: int) -> Draws:
        """At most so many draws, each with its last filter state, which is worked out once."""
        fingerprints.verify(self.idata, self.source)
        if (count := min(most, size(self.draws))) not in self._states:
            draws = thin(self.draws, count)
            self._states[count] = self.source.spec.with_state(self.source.data, draws)
        return self._states[count]

    def _path_draws(self) -> Draws:
        fingerprints.verify(self.idata, self.source)
        return posterior.affordable(self.draws, self.y.size * self.source.spec.hidden_states)

    def _adequacy(self, name: str, has_own_priors: bool) -> Iterator[Finding]:
        spec = self.source.spec
        y, residuals, pit = map(pd.DataFrame, (self.y, self.residuals(), self.pit()))
        fitted = sum(
            spec.shapes.get(p, {}).get(dim, 0)
            for p, dim in (("phi", "ar_lag"), ("theta", "ma_lag"))
        )
        for i, asset in enumerate(residuals):
            label = " ".join([name, str(asset) * (residuals.shape[1] > 1)]).strip()
            label = label and f" ({label})"
            series = y.iloc[:, i], residuals.iloc[:, i]
            yield from checks.of_data(*series, label)
            yield from checks.of_residuals(*series, pit.iloc[:, i], fitted, label, spec.advice)
        if has_own_priors and size(self.draws) > 99:
            prior = posterior.scalars(self.prior(random_seed=0))
            yield from checks.of_priors(prior, posterior.scalars(self.idata["posterior"]))
        for remark in spec.remarks(self.source.data, self._path_draws()):
            yield Finding("Model" + f" ({name})" * bool(name), "note", np.nan, remark)

    def _heading(self) -> str:
        models = "; ".join(
            f"{s.name}: " * bool(s.name) + f"{s.spec.title}, on {len(s.data['y']):,} dates"
            for s in self.sources
        )
        if self._is_panel:
            models = f"A panel of {len(self.sources)} series: {self.sources[0].spec.title}"
        doubt = "" if self.converged else " May not have converged: see check()."
        return f"{models or 'A PyMC model'}. {_METHODS[self.method]}.{doubt}"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{posterior.readable(self.summary()).to_string()}"

    def _repr_html_(self) -> str:
        table = posterior.readable(self.summary()).to_html(border=0)
        return f"<p>{escape(self._heading())}</p>{table}"


def fit_quietly(
    model: pm.Model | None,
    method: str = "nuts",
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = False,
    **settings: Any,
) -> Fit:
    """`fit`, for callers that report on many fits at once."""
    model = pm.modelcontext(None) if model is None else model
    if not isinstance(model, pm.Model):
        raise TypeError(f"Expected a pm.Model, such as afts.garch(y), not {type(model).__name__}.")
    settings = checked(method, **settings)
    cores, rng = core_count(cores), np.random.default_rng(random_seed)
    with closing(attempts(model.root, method, cores, rng, progressbar, **settings)) as posteriors:
        for idata in posteriors:
            idata["posterior"].attrs |= {f"given_{name}": v for name, v in settings.items()}
            result = Fit.from_idata(model, idata)
            if result.converged:
                break
    fingerprints.record(result.idata, result.sources)
    return result


def warned(fit: Fit) -> Fit:
    """The fit, after a warning if it may not have converged."""
    if found := checks.problems(fit.convergence):
        text = " ".join(f"{finding.name}: {finding.message}" for finding in found)
        message = f"This fit may not have converged. {text}"
        warnings.warn(message, checks.ConvergenceWarning, stacklevel=3)
    return fit


def _require_same_data(idata: xr.DataTree, origin: Any) -> None:
    source, observed = origin.source, idata.children.get("observed_data", {})
    if (name := source.named("y")) in observed:
        own = np.concatenate([s.data["y"].loc[s.spec.scored(s.data)] for s in origin.sources])
        if not np.array_equal(own.ravel(), observed[name].to_numpy().ravel(), equal_nan=True):
            raise ValueError("idata was sampled on other data than this model's.")
