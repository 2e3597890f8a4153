"""Factories for one series with no regimes: any mean, any variance, any errors."""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

import numpy as np
import pymc as pm

from pymc_afts.components import variances
from pymc_afts.components.errors import ERRORS
from pymc_afts.components.means import LinearMean
from pymc_afts.inputs.validation import join_regressors, one_of
from pymc_afts.models.building import build, order, positive_or_none, width
from pymc_afts.models.univariate import Univariate


class Options(TypedDict, total=False):
    """The keywords of `volatility_model`, which every factory here passes on."""

    ar: int
    ma: int
    x: Any
    variance_x: Any
    in_mean: bool
    dist: str
    priors: Mapping[str, Any] | None
    name: str
    initial_variance: float | None
    check_data: bool


def volatility_model(
    y: Any,
    variance: variances.Variance,
    *,
    ar: int = 0,
    ma: int = 0,
    x: Any = None,
    variance_x: Any = None,
    in_mean: bool = False,
    dist: str = "t",
    priors: Mapping[str, Any] | None = None,
    name: str = "",
    initial_variance: float | None = None,
    check_data: bool = True,
) -> pm.Model:
    """Build a model from any variance component, your own included.

    ::

        y[t] = m[t] + e[t],   e[t] = sqrt(h[t]) z[t]
        m[t] = intercept + phi . y[t-k] + theta . e[t-k] + coef . x[t] + risk_premium h[t]

    Parameters
    ----------
    y : Series, array or list
        Returns, oldest first, in any units.
    variance : Variance
        The equation of h[t].
    ar, ma : int
        Orders of the mean. The first `ar` observations are conditioned on, and not scored.
    x : Series, DataFrame or array, optional
        Regressors in the mean. Row t explains y[t].
    variance_x : Series, DataFrame or array, optional
        Regressors in the variance. They multiply omega by ``exp(variance_coef . x[t])``.
    in_mean : bool
        Add ``risk_premium * h[t]`` to the mean.
    dist : {"t", "normal", "skewt"}
        The law of z, with mean 0 and variance 1.
    priors : dict, optional
        By parameter: a `Prior`, a number to fix it, or a variable of an enclosing model.
    name : str
        A prefix for the variables, to nest several series in one model.
    initial_variance : float, optional
        The first scored variance. By default the recursion starts from the variance of `y`.
    check_data : bool
        Refuse data that look like prices, stale values or filled weekends.

    Returns
    -------
    pm.Model

    Examples
    --------
    >>> from pymc_afts.components.variances import Garch
    >>> model = afts.volatility_model(y, Garch(p=2, q=1), ar=1)
    """
    data = join_regressors(y, x=x, variance_x=variance_x)
    is_constant = isinstance(variance, variances.Constant)
    if is_constant and (in_mean or initial_variance is not None):
        raise ValueError("in_mean and initial_variance need a variance that moves.")
    spec = Univariate(
        mean=LinearMean(
            order(ar, "ar", 0), order(ma, "ma", 0), width(data, "x"), bool(in_mean), not is_constant
        ),
        variance=variance,
        errors=ERRORS[one_of(dist, "dist", ERRORS)],
        initial_variance=positive_or_none(initial_variance, "initial_variance"),
        variance_regressors=width(data, "variance_x"),
    )
    return build(spec, data, priors, name, check_data)


def arma(y: Any, ar: int = 0, ma: int = 0, *, dist: str = "normal", **options: Any) -> pm.Model:
    """ARMA with constant variance.

    ::

        y[t] = intercept + phi . y[t-k] + theta . e[t-k] + e[t],   h[t] = sigma^2

    The default priors keep the AR part stationary and the MA part invertible. The arguments are
    those of `volatility_model`.

    Examples
    --------
    >>> model = afts.arma(y, ar=2, ma=1)
    """
    return volatility_model(y, variances.Constant(), ar=ar, ma=ma, dist=dist, **options)


def arch(y: Any, p: int = 1, **options: Unpack[Options]) -> pm.Model:
    """ARCH(p).

    ::

        h[t] = omega + sum alpha[k] e[t-k]^2

    `options` are the keywords of `volatility_model`: ``ar``, ``dist``, ``priors`` and so on.

    Examples
    --------
    >>> model = afts.arch(y, p=2, dist="normal")
    """
    return volatility_model(y, variances.Garch(order(p, "p"), 0), **options)


def garch(y: Any, p: int = 1, q: int = 1, **options: Unpack[Options]) -> pm.Model:
    """GARCH(p, q).

    ::

        h[t] = omega + sum alpha[k] e[t-k]^2 + sum beta[k] h[t-k]

    `options` are the keywords of `volatility_model`: ``ar``, ``dist``, ``priors`` and so on.

    Examples
    --------
    >>> model = afts.garch(y, priors={"intercept": 0})
    """
    return volatility_model(y, variances.Garch(order(p, "p"), order(q, "q", 0)), **options)


def gjr_garch(y: Any, p: int = 1, q: int = 1, **options: Unpack[Options]) -> pm.Model:
    """GJR-GARCH(p, q), which Tsay calls TGARCH: falls raise the variance more than rises.

    ::

        h[t] = omega + sum (alpha[k] + gamma[k] N[t-k]) e[t-k]^2 + sum beta[k] h[t-k]

    N is 1 where e < 0. `options` are the keywords of `volatility_model`: ``ar``, ``dist``,
    ``priors`` and so on.

    Examples
    --------
    >>> model = afts.gjr_garch(y, ar=2, dist="t")
    """
    return volatility_model(y, variances.GjrGarch(order(p, "p"), order(q, "q", 0)), **options)


def tar_garch(
    y: Any, p: int = 1, q: int = 1, threshold: float = 0.0, **options: Unpack[Options]
) -> pm.Model:
    """Threshold GARCH(p, q): both coefficients change after a shock below `threshold`.

    ::

        h[t] = omega + sum (alpha[k] + gamma[k] N[t-k]) e[t-k]^2
                     + sum (beta[k] + delta[k] N[t-k]) h[t-k]

    N is 1 where e < threshold. The likelihood jumps where a residual crosses it. `fit` allows for
    that. ``pm.sample`` needs a `target_accept` near 0.3, and may still not converge. `options` are
    the keywords of `volatility_model`.

    Examples
    --------
    >>> model = afts.tar_garch(y, ar=2)
    """
    if not np.isfinite(threshold):
        raise ValueError(f"threshold must be a finite number, not {threshold!r}.")
    variance = variances.TarGarch(order(p, "p"), order(q, "q"), float(threshold))
    return volatility_model(y, variance, **options)


def star_arch(y: Any, p: int = 1, **options: Unpack[Options]) -> pm.Model:
    """ARCH(p) with a smooth transition in the last shock.

    ::

        h[t] = omega + sum alpha[k] e[t-k]^2
                     + (gamma0 + gamma1 e[t-1]^2) logistic(speed e[t-1])

    `options` are the keywords of `volatility_model`: ``ar``, ``dist``, ``priors`` and so on.

    Examples
    --------
    >>> model = afts.star_arch(y, p=2)
    """
    return volatility_model(y, variances.StarArch(order(p, "p")), **options)


def igarch(y: Any, p: int = 1, q: int = 1, **options: Unpack[Options]) -> pm.Model:
    """Integrated GARCH(p, q): shocks to the variance never die out.

    ::

        h[t] = omega + sum alpha[k] e[t-k]^2 + sum beta[k] h[t-k],   sum alpha + sum beta = 1

    `options` are the keywords of `volatility_model`: ``ar``, ``dist``, ``priors`` and so on.

    Examples
    --------
    >>> riskmetrics = afts.igarch(y, priors={"omega": 0, "alpha": 0.06, "intercept": 0})
    """
    return volatility_model(y, variances.Igarch(order(p, "p"), order(q, "q")), **options)


def egarch(
    y: Any, p: int = 1, q: int = 1, cap: float | None = None, **options: Unpack[Options]
) -> pm.Model:
    """Exponential GARCH(p, q).

    ::

        log h[t] = omega + sum (alpha[k] (|z[t-k]| - sqrt(2 / pi)) + gamma[k] z[t-k])
                         + sum beta[k] log h[t-k]

    The exponential of a t has no mean, so with the default t errors z counts here for at most
    `cap` = 8 standard deviations. Naming `dist` gives the textbook equation, with no cap unless you
    give one. `options` are the keywords of `volatility_model`: ``ar``, ``priors`` and so on.

    Examples
    --------
    >>> model = afts.egarch(y, dist="skewt", cap=8)
    """
    variance = variances.Egarch(order(p, "p"), order(q, "q"), shock_cap(cap, options.get("dist")))
    return volatility_model(y, variance, **options)


def shock_cap(cap: float | None, dist: Any) -> float | None:
    return variances.CAP if cap is None and dist is None else positive_or_none(cap, "cap")
