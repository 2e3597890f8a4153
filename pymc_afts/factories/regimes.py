"""Factories for one series with regimes: hidden, or set by a threshold."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Unpack

import numpy as np
import pymc as pm

from pymc_afts.components.means import LinearMean
from pymc_afts.components.variances import Variance
from pymc_afts.factories.building import Draft, Options, draft, order
from pymc_afts.factories.separation import separating_quantity
from pymc_afts.inputs.guesses import checking
from pymc_afts.inputs.levels import require_no_prices
from pymc_afts.inputs.plausibility import require_enough
from pymc_afts.inputs.validation import MAX_REGIMES, one_of, whole_number
from pymc_afts.models.regimes.chain import Chain
from pymc_afts.models.regimes.markov import Markov
from pymc_afts.models.regimes.threshold import Lstar, Setar, Threshold, infers_threshold
from pymc_afts.parts import frozen
from pymc_afts.priors import Prior

MAX_HIDDEN_STATES = 256


def markov_switching(
    y: Any,
    regimes: int = 2,
    ar: int | Sequence[int] = 0,
    switching: Sequence[str] = ("intercept", "ar", "variance"),
    form: str = "intercept",
    *,
    variance: str | Variance = "constant",
    order_by: str | None = None,
    **options: Any,
) -> pm.Model:
    """An AR whose parameters switch with a hidden Markov chain.

    ::

        y[t] = intercept[s] + phi[s] . y[t-k] + coef . x[t] + sigma[s] z[t]
        P(s[t] = j | s[t-1] = i) = transition[i, j]

    The regimes are summed out by the forward filter, from the chain's stationary law.

    Parameters
    ----------
    y : Series, array or list
    regimes : int
    ar : int or sequence of int
        The order, or the lags themselves.
    switching : sequence of str
        What differs by regime: any of "intercept" (or "mean"), "ar", "variance" and "x".
    form : {"intercept", "mean"}
        "mean" is Hamilton's: the AR acts on ``y[t-k] - mean[s[t-k]]``.
    variance : str or Variance
        Such as "egarch", in place of the sigmas. If it switches, each regime runs its own.
    order_by : {"level", "variance"}, optional
        Regime 0 is the lowest in this. By default, whichever separates the data better.
    ma, mean, x, dist, priors, name, check_data
        And the other keywords are as in `volatility_model`. The prior of staying in each regime is
        named "stay".

    Examples
    --------
    >>> hamilton = afts.markov_switching(afts.datasets.gnp(), ar=4, form="mean", switching=["mean"])
    """
    parts = draft(y, variance, False, ar=ar, **options)
    require_enough(parts.data["y"], parts.spec.conditioned, parts.check_data)
    with checking(parts.check_data):
        require_no_prices(parts.data["y"])
    return _markov_model(parts, regimes, switching, form, order_by)


def _markov_model(
    parts: Draft, regimes: int, switching: Sequence[str], form: str, order_by: str | None
) -> pm.Model:
    spec, regimes = parts.spec, whole_number(regimes, "regimes", 2, MAX_REGIMES)
    if spec.variance.is_latent:
        raise ValueError(
            "Stochastic volatility cannot have hidden regimes too: each has a filter of its own. "
            'Use variance="egarch", or setar for regimes that earlier values choose.'
        )
    level = one_of(form, "form", ("intercept", "mean"))
    quantities = _switching(parts, switching, level)
    memory = spec.mean.memory[0] if level == "mean" and "level" in quantities else 0
    if level == "mean" and "intercept" not in spec.shapes:
        raise ValueError('form="mean" needs the default mean, whose level it moves.')
    if memory and (spec.mean.memory[1] or not spec.is_constant):
        raise ValueError(
            'With form="mean", MA terms or a moving variance would depend on the whole path of '
            'regimes. Use form="intercept".'
        )
    if regimes ** (memory + 1) > MAX_HIDDEN_STATES:
        raise ValueError(
            f'form="mean" needs regimes ** (ar + 1) = {regimes ** (memory + 1):,} hidden states; '
            f'the limit is {MAX_HIDDEN_STATES}. Lower ar, or use form="intercept".'
        )
    markov = Markov(
        chain=Chain(regimes, memory),
        switching=tuple(sorted(name for names in quantities.values() for name in names)),
        level_name=level,
        order_by=_ordering(order_by, quantities, parts),
    )
    return parts.build(markov)


def _switching(parts: Draft, chosen: Sequence[str], level: str) -> dict[str, list[str]]:
    """The parameters of each quantity that switches. A user's own mean is common to all regimes."""
    aliases = {"intercept": "level", "mean": "level", "ar": "ar", "variance": "variance", "x": "x"}
    chosen = [chosen] if isinstance(chosen, str) else chosen
    wanted = {aliases[one_of(what, "Each of switching", aliases)] for what in chosen}
    own = parts.spec.mean.shapes if isinstance(parts.spec.mean, LinearMean) else {}
    if "x" in wanted and "coef" not in own:
        raise ValueError('switching has "x", but no x= was given to the default mean.')
    parameters = {
        "level": [level] * ("intercept" in own),
        "variance": list(parts.spec.variance.shapes),
        "ar": ["phi"] * ("phi" in own),
        "x": ["coef"],
    }
    if not (found := {k: names for k, names in parameters.items() if k in wanted and names}):
        raise ValueError(
            "Nothing switches: name the intercept, the variance, or an AR of order 1 or more."
        )
    return found


def _ordering(order_by: str | None, quantities: dict[str, list[str]], parts: Draft) -> str | None:
    if order_by is not None:
        aliases = {"intercept": "level", "mean": "level"}
        return one_of(aliases.get(order_by, order_by), "order_by", list(quantities))
    telling = {*quantities.get("level", ()), "sigma", "omega"} & {*chain(*quantities.values())}
    if any(_tells_regimes_apart(parts.priors.get(name)) for name in telling):
        return None
    # What is held at one value in every regime cannot order them.
    common = {name for name, prior in parts.priors.items() if _is_one_value(prior)}
    possible = [quantity for quantity, names in quantities.items() if names[0] not in common]
    if possible[:2] != ["level", "variance"]:
        return next(iter(possible), None)
    seen = parts.data["y"].notna()
    x = parts.data["x"][seen].to_numpy() if "x" in parts.data else None
    return separating_quantity(parts.data["y"][seen].to_numpy(), parts.spec.conditioned, x)


def _tells_regimes_apart(prior: Any) -> bool:
    if isinstance(prior, Prior):
        return any(isinstance(value, tuple) and np.ptp(value) for _, value in prior.settings)
    return not (prior is None or hasattr(prior, "create_variable") or _is_one_value(prior))


def _is_one_value(prior: Any) -> bool:
    value = frozen(prior)
    if isinstance(value, tuple):
        return len(set(value)) == 1
    return isinstance(value, float) or getattr(prior, "ndim", None) == 0


def markov_switching_garch(y: Any, regimes: int = 2, **options: Unpack[Options]) -> pm.Model:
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
    return _markov_model(draft(y, "garch", **options), regimes, ["variance"], "intercept", None)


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
    ma, x, dist, priors, name, check_data
        And the other keywords, but for `mean`, are as in `volatility_model`.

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
    is_inferred = infers_threshold(priors)
    if not is_inferred and not (np.diff(np.ravel(np.array(given, dtype=float))) > 0).all():
        raise ValueError(f"The thresholds must rise, unlike {given}.")
    if regimes is None:
        regimes = np.size(ar) if np.ndim(ar) else 2 if is_inferred else np.size(given) + 1
    regimes = whole_number(regimes, "regimes", 2, MAX_REGIMES)
    if not is_inferred and np.size(given) != regimes - 1:
        raise ValueError(f"{regimes} regimes need {regimes - 1} thresholds, not {np.size(given)}.")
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
    variance: str | Variance = "constant",
    **options: Any,
) -> pm.Model:
    orders = tuple(order(n, "ar", 0) for n in (ar if np.ndim(ar) else [ar] * regimes))
    if len(orders) != regimes:
        raise ValueError(f"ar has {len(orders)} orders, but there are {regimes} regimes.")
    if options.get("mean") is not None:
        raise ValueError("A threshold model takes no mean=: each regime's mean is its own AR.")
    parts = draft(y, variance, False, ar=max(orders), **options)
    switching = ["intercept", "phi"][: 1 + bool(max(orders))]
    switching += ["sigma"] * (family is Setar and parts.spec.is_constant)
    return parts.build(
        family(orders=orders, delay=order(delay, "delay"), switching=tuple(switching))
    )
