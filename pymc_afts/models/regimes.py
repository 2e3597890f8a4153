"""Factories for one series with regimes: hidden, or set by a threshold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm

from pymc_afts.components import variances
from pymc_afts.components.chain import Chain
from pymc_afts.components.errors import ERRORS
from pymc_afts.components.means import LinearMean
from pymc_afts.inputs.guesses import CheckData, checking
from pymc_afts.inputs.levels import require_no_prices
from pymc_afts.inputs.plausibility import require_enough
from pymc_afts.inputs.validation import MAX_REGIMES, join_regressors, one_of, whole_number
from pymc_afts.models.building import build, order, positive_or_none, width
from pymc_afts.models.separation import separating_quantity
from pymc_afts.models.switching import MarkovSwitching
from pymc_afts.models.threshold import Lstar, Setar, Threshold
from pymc_afts.priors import Prior

MAX_HIDDEN_STATES = 256
VARIANCES = {
    "constant": variances.Constant(),
    "arch": variances.Garch(1, 0),
    "garch": variances.Garch(),
    "gjr_garch": variances.GjrGarch(),
    "tar_garch": variances.TarGarch(),
    "star_arch": variances.StarArch(),
    "igarch": variances.Igarch(),
    "egarch": variances.Egarch(),
}


def markov_switching(
    y: Any,
    regimes: int = 2,
    ar: int = 0,
    switching: Sequence[str] = ("intercept", "ar", "variance"),
    form: str = "intercept",
    *,
    x: Any = None,
    dist: str = "normal",
    order_by: str | None = None,
    priors: Mapping[str, Any] | None = None,
    name: str = "",
    check_data: CheckData = True,
) -> pm.Model:
    """An AR whose parameters switch with a hidden Markov chain.

    ::

        y[t] = intercept[s] + phi[s] . y[t-k] + coef . x[t] + sigma[s] z[t]
        P(s[t] = j | s[t-1] = i) = transition[i, j]

    The regimes are summed out by the forward filter, from the chain's stationary law.

    Parameters
    ----------
    y : Series, array or list
    regimes, ar : int
    switching : sequence of str
        What differs by regime: any of "intercept" (or "mean"), "ar", "variance" and "x".
    form : {"intercept", "mean"}
        "mean" is Hamilton's: the AR acts on ``y[t-k] - mean[s[t-k]]``.
    order_by : {"level", "variance"}, optional
        Regime 0 is the lowest in this. By default, whichever separates the data better.
    x, dist, priors, name, check_data
        As in `volatility_model`. The prior of staying in each regime is named "stay".

    Examples
    --------
    >>> hamilton = afts.markov_switching(afts.datasets.gnp(), ar=4, form="mean", switching=["mean"])
    """
    data, ar = join_regressors(y, x=x), order(ar, "ar", 0)
    regimes = whole_number(regimes, "regimes", 2, MAX_REGIMES)
    level = one_of(form, "form", ("intercept", "mean"))
    names = {"intercept": level, "mean": level, "ar": "phi", "variance": "sigma", "x": "coef"}
    chosen = [switching] if isinstance(switching, str) else switching
    parameters = {names[one_of(what, "Each of switching", names)] for what in chosen}
    if "coef" in parameters and x is None:
        raise ValueError('switching has "x", but no x= was given.')
    if not (parameters := parameters - ({"phi"} if not ar else set())):
        raise ValueError(
            "Nothing switches: name the intercept, the variance, or an AR of order 1 or more."
        )
    memory = ar if level == "mean" and level in parameters else 0
    if regimes ** (memory + 1) > MAX_HIDDEN_STATES:
        raise ValueError(
            f'form="mean" needs regimes ** (ar + 1) = {regimes ** (memory + 1):,} hidden states; '
            f'the limit is {MAX_HIDDEN_STATES}. Lower ar, or use form="intercept".'
        )
    require_enough(data["y"], ar, check_data)
    with checking(check_data):
        require_no_prices(data["y"])
    spec = MarkovSwitching(
        mean=LinearMean(ar, regressors=width(data, "x"), of_returns=False),
        variance=variances.Constant(),
        errors=ERRORS[one_of(dist, "dist", ERRORS)],
        chain=Chain(regimes, memory),
        switching=tuple(sorted(parameters)),
        level=level,
        order_by=_ordering(order_by, parameters, level, priors or {}, data, ar),
    )
    return build(spec, data, priors, name, check_data)


def _ordering(
    order_by: str | None, switching: set[str], level: str, priors: Mapping, data: dict, ar: int
) -> str | None:
    quantities = {"level": level, "variance": "sigma", "ar": "phi", "x": "coef"}
    possible = [quantity for quantity, name in quantities.items() if name in switching]
    if order_by is not None:
        return one_of(
            {"intercept": "level", "mean": "level"}.get(order_by, order_by), "order_by", possible
        )
    if any(_tells_regimes_apart(priors.get(name)) for name in switching & {level, "sigma"}):
        return None
    if possible[:2] != ["level", "variance"]:
        return possible[0]
    x = data["x"].to_numpy() if "x" in data else None
    return separating_quantity(data["y"].to_numpy(), ar, x)


def _tells_regimes_apart(prior: Any) -> bool:
    if isinstance(prior, Prior):
        return any(isinstance(value, tuple) and np.ptp(value) for _, value in prior.settings)
    return prior is not None and not hasattr(prior, "create_variable")


def markov_switching_garch(
    y: Any,
    regimes: int = 2,
    *,
    ar: int = 0,
    x: Any = None,
    dist: str = "t",
    priors: Mapping[str, Any] | None = None,
    name: str = "",
    initial_variance: float | None = None,
    check_data: CheckData = True,
) -> pm.Model:
    """Markov-switching GARCH(1, 1), in the form of Haas, Mittnik and Paolella (2004).

    ::

        e[t] = sqrt(h[s[t], t]) z[t]
        h[k, t] = omega[k] + alpha[k] e[t-1]^2 + beta[k] h[k, t-1]

    Every regime's variance is updated on every date, so the likelihood does not depend on the
    path of regimes. Regime 0 has the lowest long-run variance. The mean does not switch. The
    other arguments are those of `volatility_model`.

    Examples
    --------
    >>> model = afts.markov_switching_garch(y, regimes=2)
    """
    data = join_regressors(y, x=x)
    spec = MarkovSwitching(
        mean=LinearMean(order(ar, "ar", 0), regressors=width(data, "x")),
        variance=variances.Garch(1, 1),
        errors=ERRORS[one_of(dist, "dist", ERRORS)],
        initial_variance=positive_or_none(initial_variance, "initial_variance"),
        chain=Chain(whole_number(regimes, "regimes", 2, MAX_REGIMES)),
        switching=("alpha", "beta", "omega"),
        order_by="variance",
    )
    return build(spec, data, priors, name, check_data)


def setar(
    y: Any,
    ar: int | Sequence[int] = 1,
    delay: int = 1,
    threshold: float | Sequence[float] | None = None,
    *,
    regimes: int | None = None,
    priors: Mapping[str, Any] | None = None,
    **options: Any,
) -> pm.Model:
    """A self-exciting threshold AR: an earlier value of the series picks the regime.

    ::

        y[t] = intercept[k] + phi[k] . y[t-j] + sigma[k] z[t]
        while threshold[k-1] < y[t - delay] <= threshold[k]

    Parameters
    ----------
    y : Series, array or list
    ar : int or sequence of int
        The order, or one for each regime.
    delay : int
    threshold : float or sequence of float, optional
        By default inferred, by summing over the splits that leave each regime enough dates.
    regimes : int, optional
        By default two, or as many as `ar` or `threshold` imply.
    variance : str or Variance, default "constant"
        Or "garch", "gjr_garch" and so on: one variance equation in place of the sigmas.
    x, dist, priors, name, initial_variance, check_data
        As in `volatility_model`. `dist` is "normal" by default if the variance is constant.

    Examples
    --------
    >>> model = afts.setar(np.sqrt(afts.datasets.sunspots()), ar=[3, 2], delay=2)
    """
    priors = dict(priors or {})
    if threshold is not None:
        if "threshold" in priors:
            raise ValueError("Give threshold as an argument or in priors, not both.")
        priors["threshold"] = threshold
    given: Any = priors.get("threshold")
    is_inferred = given is None or isinstance(given, Prior)
    if not is_inferred and not (np.diff(np.ravel(np.array(given, dtype=float))) > 0).all():
        raise ValueError(f"The thresholds must rise, unlike {given}.")
    if regimes is None:
        regimes = np.size(ar) if np.ndim(ar) else 2 if is_inferred else np.size(given) + 1
    regimes = whole_number(regimes, "regimes", 2, MAX_REGIMES)
    if not is_inferred and np.size(given) != regimes - 1:
        raise ValueError(f"{regimes} regimes need {regimes - 1} thresholds, not {np.size(given)}.")
    is_constant = options.get("variance", "constant") in ("constant", variances.Constant())
    if is_inferred and regimes > 2 and not is_constant:
        raise ValueError("With a moving variance only one threshold is inferred: give threshold=.")
    return _threshold_model(Setar, y, ar, delay, regimes, priors=priors, **options)


def lstar(y: Any, ar: int | Sequence[int] = 1, delay: int = 1, **options: Any) -> pm.Model:
    """A logistic smooth-transition AR: two ARs, blended by an earlier value of the series.

    ::

        y[t] = (1 - w) (intercept[0] + phi[0] . y[t-j]) + w (intercept[1] + phi[1] . y[t-j]) + e[t]
        w = logistic(speed (y[t - delay] - threshold))

    The arguments are those of `setar`. Fix `threshold` or `speed` through `priors`.

    Examples
    --------
    >>> model = afts.lstar(np.sqrt(afts.datasets.sunspots()), ar=2, delay=2)
    """
    return _threshold_model(Lstar, y, ar, delay, 2, **options)


def _threshold_model(
    family: type[Threshold],
    y: Any,
    ar: Any,
    delay: int,
    regimes: int,
    *,
    variance: str | variances.Variance = "constant",
    x: Any = None,
    dist: str | None = None,
    priors: Mapping[str, Any] | None = None,
    name: str = "",
    initial_variance: float | None = None,
    check_data: CheckData = True,
) -> pm.Model:
    orders = tuple(order(n, "ar", 0) for n in (ar if np.ndim(ar) else [ar] * regimes))
    if len(orders) != regimes:
        raise ValueError(f"ar has {len(orders)} orders, but there are {regimes} regimes.")
    if not isinstance(variance, variances.Variance):
        variance = VARIANCES[one_of(variance, "variance", VARIANCES)]
    is_constant = isinstance(variance, variances.Constant)
    if is_constant and initial_variance is not None:
        raise ValueError("initial_variance needs a variance that moves.")
    data = join_regressors(y, x=x)
    spec = family(
        mean=LinearMean(max(orders), regressors=width(data, "x"), of_returns=False),
        variance=variance,
        errors=ERRORS[one_of(dist or ("normal" if is_constant else "t"), "dist", ERRORS)],
        initial_variance=positive_or_none(initial_variance, "initial_variance"),
        orders=orders,
        delay=order(delay, "delay"),
    )
    return build(spec, data, priors, name, check_data)
