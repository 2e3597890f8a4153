"""The floor of a variance: its default prior, and the regressors that multiply it."""

import pytensor.tensor as pt

from pymc_afts.components.parameters import Parameters, Tensor, Tensors, logistic


def default_floor(p: Parameters) -> Tensor:
    """An omega whose long-run variance is near the sample's, or near `log_variance` if given."""
    slack = pt.maximum(1 - p["persistence"], 1e-12)
    if "log_variance" in p:
        return p.scale**2 * pt.exp(p["log_variance"] - usual_log_multiplier(p)) * slack
    # Long series pin down omega, and short ones omega / slack. Sampling between the two suits both.
    raw = logistic("omega", pt.log(slack) / 2 + 0.1, 0.4)
    return p.scale**2 * pt.sqrt(slack) * pt.exp(raw - usual_log_multiplier(p))


def log_multiplier(row: Tensors, p: Tensors) -> Tensor:
    """Regressors multiply the floor by exp(variance_coef . x), which keeps it positive."""
    return (p["variance_coef"] * row["variance_x"]).sum() if "variance_coef" in p else pt.zeros(())


def usual_log_multiplier(p: Parameters) -> Tensor:
    """At the regressors' means. Defaults divide it out, so that a shift in x changes no fit."""
    return log_multiplier({"variance_x": p.get("variance_x_mean")}, p)
