"""Factories for one series with no regimes: any mean, any variance, any errors."""

from typing import Any, Unpack

import numpy as np
import pymc as pm

from pymc_afts.components import variances
from pymc_afts.components.variances.base import CAP
from pymc_afts.factories.building import Options, draft, order, positive_or_none


def volatility_model(
    y: Any, variance: str | variances.Variance, **options: Unpack[Options]
) -> pm.Model:
    """Build a model from any mean, variance and law of errors, your own included.

    ::

        y[t] = m[t] + e[t],   e[t] = sqrt(h[t]) z[t]
        m[t] = intercept + phi . y[t-k] + theta . e[t-k] + coef . x[t] + risk_premium h[t]

    Parameters
    ----------
    y : Series, array or list
        Returns, oldest first, in any units. NaN is a date that was not observed.
    variance : str or Variance
        The equation of h[t]: "constant", the name of a factory such as "gjr_garch", or a part.
    ar, ma : int or sequence of int
        Orders of the mean, or the lags that it has, such as ``[1, 2, 12]``. The first
        observations, up to the longest AR lag, are conditioned on and not scored.
    mean : tensor, number, "zero" or Mean, optional
        In the intercept's place: an expression of your own variables with a value for each date,
        or one value. A `Mean` replaces all of m[t].
    x : Series, DataFrame or array, optional
        Regressors in the mean. Row t explains y[t].
    variance_x : Series, DataFrame or array, optional
        Regressors in the variance. They multiply omega by ``exp(variance_coef . x[t])``.
    in_mean : bool
        Add ``risk_premium * h[t]`` to the mean.
    dist : {"t", "normal", "skewt", "ged"} or Errors
        The law of z, with mean 0 and variance 1. By default t, or normal if h[t] is constant.
    priors : dict, optional
        By parameter: a `Prior`, a number to fix it, or a variable of an enclosing model.
    name : str
        A prefix for the variables, to nest several series in one model.
    initial_variance : float, optional
        The first scored variance. By default the recursion starts from the variance of `y`.
    check_data : bool or dict
        Look for prices, stale values, splits and so on. ``{"stale": False}`` turns off one.

    Returns
    -------
    pm.Model

    Examples
    --------
    >>> from pymc_afts.components.variances import Garch
    >>> model = afts.volatility_model(y, Garch(p=2, q=1), ar=1)
    """
    return draft(y, variance, **options).build()


def arma(y: Any, ar: Any = 0, ma: Any = 0, **options: Any) -> pm.Model:
    """ARMA with constant variance.

    ::

        y[t] = intercept + phi . y[t-k] + theta . e[t-k] + e[t],   h[t] = sigma^2

    The default priors keep the AR part stationary and the MA part invertible, unless some lags
    are left out. The arguments are those of `volatility_model`.

    Examples
    --------
    >>> model = afts.arma(y, ar=2, ma=1)
    >>> seasonal = afts.arma(y, ar=[1, 2, 12])
    """
    return volatility_model(y, variances.Constant(), ar=ar, ma=ma, **options)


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
    that, and ``pm.sample`` takes slice steps on the mean's parameters. `options` are the keywords
    of `volatility_model`.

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
    variance = variances.Egarch(order(p, "p"), order(q, "q"), _cap(cap, options.get("dist")))
    return volatility_model(y, variance, **options)


def aparch(y: Any, p: int = 1, q: int = 1, **options: Unpack[Options]) -> pm.Model:
    """Asymmetric power ARCH(p, q), of Ding, Granger and Engle (1993). With s[t]^2 = h[t]:

    ::

        s[t]^delta = omega + sum alpha[k] (|e[t-k]| - gamma[k] e[t-k])^delta
                           + sum beta[k] s[t-k]^delta

    `options` are the keywords of `volatility_model`: ``ar``, ``dist``, ``priors`` and so on.

    Examples
    --------
    >>> zakoian = afts.aparch(y, priors={"delta": 1})
    """
    return volatility_model(y, variances.Aparch(order(p, "p"), order(q, "q", 0)), **options)


def component_garch(y: Any, **options: Unpack[Options]) -> pm.Model:
    """Engle and Lee's (1999) GARCH about a slow trend q[t].

    ::

        h[t] = q[t] + alpha (e[t-1]^2 - q[t-1]) + beta (h[t-1] - q[t-1])
        q[t] = omega + rho q[t-1] + eta (e[t-1]^2 - h[t-1])

    `options` are the keywords of `volatility_model`: ``ar``, ``dist``, ``priors`` and so on.

    Examples
    --------
    >>> model = afts.component_garch(y)
    """
    return volatility_model(y, variances.ComponentGarch(), **options)


def stochastic_volatility(
    y: Any, *, leverage: bool = False, cap: float | None = None, **options: Unpack[Options]
) -> pm.Model:
    """Stochastic volatility: the log variance is an AR(1) with shocks of its own.

    ::

        e[t] = exp(s[t] / 2) z[t]
        s[t+1] = mean_log_variance + persistence (s[t] - mean_log_variance) + vol_of_vol u[t]

    u is standard normal or, with ``leverage=True``, ``leverage z[t]`` plus independent normal
    noise that brings its variance to 1. The filter sums s out, so the model has a one-step
    term for each date, and compares and backtests as GARCH does. `cap` bounds the z that leverage
    passes on, as in `egarch`. The other arguments are those of `volatility_model`.

    Examples
    --------
    >>> model = afts.stochastic_volatility(y, leverage=True)
    """
    if cap is not None and not leverage:
        raise ValueError("cap= needs leverage=True.")
    bound = _cap(cap, options.get("dist")) if leverage else CAP
    return volatility_model(y, variances.LogVariance(bool(leverage), bound), **options)


def _cap(cap: float | None, dist: Any) -> float | None:
    return CAP if cap is None and dist is None else positive_or_none(cap, "cap")
