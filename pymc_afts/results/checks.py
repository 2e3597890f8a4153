"""Whether a fit can be trusted, in plain words, with what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pymc_afts.inference.importance import RELIABLE_K
from pymc_afts.inputs import calendars, filled, jumps
from pymc_afts.inputs.dates import name_dates
from pymc_afts.summaries import statistics

MAX_R_HAT, MIN_ESS, SIGNIFICANCE = 1.01, 400, 0.01
FAR_OUT = 10


class ConvergenceWarning(UserWarning):
    """The draws of a fit may not represent its posterior."""


class Finding(NamedTuple):
    name: str
    status: Literal["ok", "problem", "note"]
    value: float
    message: str


@dataclass(frozen=True, repr=False)
class Check:
    """The findings of `Fit.check`: on the `sampler`, and on the `model`'s fit to the data."""

    sampler: tuple[Finding, ...]
    model: tuple[Finding, ...] = ()

    @property
    def converged(self) -> bool:
        """Whether the draws can be trusted to represent the posterior."""
        return not problems(self.sampler)

    @property
    def ok(self) -> bool:
        """Whether the residuals pass as well."""
        return not problems(self.sampler + self.model)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([*self.sampler, *self.model], columns=Finding._fields).set_index("name")

    def __repr__(self) -> str:
        return "\n".join(
            fill(f"{f.status:8} {f.name}: {f.message}", 100, subsequent_indent=" " * 9)
            for f in self.sampler + self.model
        )

    def _repr_html_(self) -> str:
        cell = '<td style="text-align: left">{}</td>'.format
        findings = self.sampler + self.model
        rows = ("".join(cell(escape(t)) for t in (f.name, f.status, f.message)) for f in findings)
        return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def problems(findings: tuple[Finding, ...]) -> list[Finding]:
    return [finding for finding in findings if finding.status == "problem"]


def of_nuts(idata: xr.DataTree, table: pd.DataFrame, draws: dict) -> Iterator[Finding]:
    if table["r_hat"].isna().all():
        yield Finding("R-hat", "problem", np.nan, "too few distinct draws to judge. Raise draws=.")
        return
    worst, scarce = table["r_hat"].idxmax(), table["ess_bulk"].idxmin()
    r_hat, ess = table["r_hat"].max(), table["ess_bulk"].min()
    chains = draws[worst]
    apart = np.ptp(chains.mean(axis=1)) > 2 * np.median(chains.std(axis=1)) and chains.shape[1] > 99
    advice = (
        "The chains sit in different modes, so the fit has not converged. Look for errors in the "
        "data; then use fewer regimes or lags, or tighter priors."
        if apart
        else "The chains have not converged. Raise tune= and draws=, or simplify the model."
    )
    yield _judge("R-hat", r_hat < MAX_R_HAT, r_hat, f"at most {r_hat:.3f} ({worst}).", advice)
    advice = f"Below {MIN_ESS} effective draws, intervals are unreliable. Raise draws=."
    yield _judge("ESS", ess > MIN_ESS, ess, f"at least {ess:.0f} ({scarce}).", advice)
    if "diverging" in idata.children.get("sample_stats", {}):
        count = int(idata["sample_stats"]["diverging"].sum())
        advice = "The sampler missed part of the posterior. Refit with target_accept=0.95."
        yield _judge("Divergences", not count, count, f"{count or 'none'}.", advice)


def of_advi(attrs: dict) -> Iterator[Finding]:
    k, elsewhere = attrs["pareto_k"], attrs["mass_elsewhere"]
    advice = 'The approximation is not to be trusted. Refit with method="nuts".'
    yield Finding(
        "ADVI", "note", np.nan, "this posterior is approximate; NUTS gives the exact one."
    )
    yield _judge("Pareto k", k <= attrs.get("pareto_k_limit", RELIABLE_K), k, f"{k:.2f}.", advice)
    if not attrs["converged"]:
        yield _judge("Optimiser", False, np.nan, "it has not converged.", advice)
    if elsewhere > 0.05:
        fact = f"other modes hold about {elsewhere:.0%} of the posterior."
        yield _judge("Modes", False, elsewhere, fact, advice)


def of_unchecked() -> Iterator[Finding]:
    yield Finding(
        "Approximation",
        "problem",
        np.nan,
        "these draws come from no sampler, as with pm.fit: they are approximate, and unchecked. "
        'Use afts.fit, which checks method="advi" too.',
    )


def of_data(y: pd.Series, residuals: pd.Series, label: str) -> Iterator[Finding]:
    """Faults of the data, which the residual tests would miss or blame on the model."""
    if len(splits := jumps.splits(y)):
        yield Finding("Splits" + label, "problem", len(splits), jumps.split_message(splits, "y"))
    if problem := filled.too_many_zeros(y, "y"):
        yield Finding("Zeros" + label, "problem", (y == 0).sum() / y.count(), problem)
    sizes = residuals.abs().sort_values(ascending=False)
    if len(far := sizes[sizes > FAR_OUT]):
        message = (
            f"the residual is over {FAR_OUT} standard deviations at {name_dates(far.index)}, and "
            f"at most {far.max():.0f}. Make sure that such moves are real."
        )
        yield Finding("Outliers" + label, "note", far.max(), message)


def of_residuals(
    y: pd.Series, residuals: pd.Series, pit: pd.Series, fitted: int, label: str, own: dict[str, str]
) -> Iterator[Finding]:
    """`fitted` counts the ARMA coefficients, and `own` is the model's own advice, by test."""
    z, season = residuals.to_numpy(), calendars.season(y.index)
    short = max(min(10, residuals.count() // 5), 1)
    mean_lags, at_mean_lags = _lags(min(max(short, 2 * fitted), len(z) - 1), season, len(z))
    variance_lags, at_variance_lags = _lags(short, season, len(z))
    tests = {
        "Ljung-Box": (
            statistics.ljung_box(z, mean_lags, fitted),
            f"no autocorrelation is left in the residuals {at_mean_lags}",
            f"the residuals are autocorrelated {at_mean_lags}",
            _mean_advice(z, mean_lags, season),
        ),
        "ARCH-LM": (
            statistics.arch_lm(z, variance_lags),
            f"no volatility clustering is left {at_variance_lags}",
            f"volatility clustering is left in the residuals {at_variance_lags}",
            "Try a richer variance: gjr_garch, egarch or higher orders.",
        ),
        "PIT": (
            statistics.uniformity(pit.to_numpy()),
            "the predicted distributions match the data",
            "the predicted distributions have the wrong shape",
            'Try dist="t", or "skewt" if it is t already.',
        ),
    }
    if calendars.is_intraday(y.index) and len(z) >= 2 * season > 2:
        times = calendars.local(residuals.index)
        tests["Time of day"] = (
            statistics.same_spread(z, np.asarray(60 * times.hour + times.minute)),
            "the residuals are of one size through the day",
            "the size of the residuals depends on the time of day",
            "Divide y by the usual size of each time's returns, or pass that as variance_x=.",
        )
    if (zeros := (y == 0).sum() / y.count()) > 0.15:
        own = own | {"PIT": f"No error law has {zeros:.0%} zeros, as y does: use longer periods."}
    for name, (p, good, bad, advice) in tests.items():
        passed, advice = not p < SIGNIFICANCE, own.get(name, advice)
        yield _judge(name + label, passed, p, f"{good if passed else bad} (p = {p:.2g}).", advice)


def _lags(short: int, season: int, dates: int) -> tuple[list[int], str]:
    """The first lags and those of one and two seasons, with their description."""
    seasonal = [lag for lag in (season, 2 * season) if short < lag <= dates / 2]
    words = " and ".join(filter(None, [f"at lags 1 to {short}", ", ".join(map(str, seasonal))]))
    return [*range(1, short + 1), *seasonal], words


def _mean_advice(residuals: np.ndarray, lags: list[int], season: int) -> str:
    strongest = lags[np.abs(statistics.autocorrelations(residuals, lags)).argmax()]
    cure = (
        "Raise ar= to it, or pass seasonal dummies as x=." if strongest == season else "Raise ar=."
    )
    return f"It is strongest at lag {strongest}. {cure}"


def of_priors(prior: dict[str, np.ndarray], posterior: dict[str, np.ndarray]) -> Iterator[Finding]:
    """Name the parameters whose quartiles the data have hardly moved."""
    unmoved = []
    for name in filter(prior.__contains__, posterior):
        before, after = (np.quantile(d[name], [0.25, 0.5, 0.75]) for d in (prior, posterior))
        width = before[2] - before[0]
        if after[2] - after[0] > 0.75 * width and abs(after[1] - before[1]) < 0.4 * width:
            unmoved.append(name)
    if unmoved:
        message = f"the data say little about {', '.join(unmoved)}: set mostly by the prior."
        yield Finding("Priors", "note", len(unmoved), message)


def _judge(name: str, passed: bool, value: float, fact: str, advice: str) -> Finding:
    message = fact if passed else f"{fact} {advice}"
    return Finding(name, "ok" if passed else "problem", float(value), message)
