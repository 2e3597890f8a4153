"""Bring the JSON of an older file up to date, one format version at a time."""

from collections.abc import Callable
from typing import Any

type Sources = list[dict[str, Any]]

# Version 1 named every part by its class. Any other name than these is a user's.
_VERSION_1_TAGS = {
    "Prior": "prior",
    "External": "external",
    "Normal": "law.normal",
    "StudentT": "law.t",
    "SkewedT": "law.skewt",
    "LinearMean": "mean.linear",
    "Constant": "variance.constant",
    "Garch": "variance.garch",
    "GjrGarch": "variance.gjr_garch",
    "TarGarch": "variance.tar_garch",
    "StarArch": "variance.star_arch",
    "Igarch": "variance.igarch",
    "Egarch": "variance.egarch",
    "LogVariance": "variance.stochastic",
    "Chain": "regimes.chain",
    "Univariate": "model.univariate",
    "MarkovSwitching": "regimes.markov",
    "Setar": "regimes.setar",
    "Lstar": "regimes.lstar",
    "StochasticVolatility": "model.stochastic_volatility",
    "GPBeta": "model.gp_beta",
}


def migrate(sources: Sources, version: int) -> Sources:
    """The description of a file's sources, as this release would write it."""
    for step in _STEPS[version - 1 :]:
        sources = [step(source) for source in sources]
    return sources


def each_part(value: Any, change: Callable[[dict], dict]) -> Any:
    """A specification's JSON with `change` applied to every part, innermost first."""
    if isinstance(value, dict):
        return change({name: each_part(item, change) for name, item in value.items()})
    return [each_part(item, change) for item in value] if isinstance(value, list) else value


def _from_version_1(source: dict[str, Any]) -> dict[str, Any]:
    return source | {"spec": each_part(source["spec"], lambda part: _reshaped(_tagged(part)))}


def _tagged(part: dict[str, Any]) -> dict[str, Any]:
    name = part.pop("part")
    if name in _VERSION_1_TAGS:
        return {"@tag": _VERSION_1_TAGS[name], **part}
    return {"@class": name, "@module": None, **part}


def _reshaped(part: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had orders in place of lags, no caps, and a model for each kind of regime."""
    match part.get("@tag"):
        case "mean.linear":
            return part | {name: list(range(1, part[name] + 1)) for name in ("ar", "ma")}
        case "variance.egarch" | "variance.stochastic":
            return part | {"cap": None}
        case "regimes.markov":
            part["level_name"] = part.pop("level")
            return _with_regimes(part, "chain", "switching", "level_name", "order_by")
        case "regimes.setar" | "regimes.lstar" as tag:
            has_sigmas = (
                tag == "regimes.setar" and part["variance"].get("@tag") == "variance.constant"
            )
            switching = ["intercept", *["phi"] * bool(part["mean"]["ar"]), *["sigma"] * has_sigmas]
            return _with_regimes(part | {"switching": switching}, "orders", "delay", "switching")
    return part


def _with_regimes(model: dict[str, Any], *names: str) -> dict[str, Any]:
    regimes = {name: model.pop(name) for name in ("@tag", *names)}
    return {"@tag": "model.univariate", **model, "regimes": regimes}


_STEPS = [_from_version_1]
FORMAT_VERSION = len(_STEPS) + 1
