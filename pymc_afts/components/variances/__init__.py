"""Conditional variances. Subclass `Variance`, or one of the others, to write your own."""

from pymc_afts.components.variances.aparch import Aparch
from pymc_afts.components.variances.base import Constant, Variance
from pymc_afts.components.variances.component import ComponentGarch
from pymc_afts.components.variances.egarch import Egarch
from pymc_afts.components.variances.garch import Garch, GjrGarch, Igarch, StarArch, TarGarch
from pymc_afts.components.variances.stochastic import LogVariance

VARIANCES: dict[str, Variance] = {
    "constant": Constant(),
    "arch": Garch(1, 0),
    "garch": Garch(),
    "gjr_garch": GjrGarch(),
    "tar_garch": TarGarch(),
    "star_arch": StarArch(),
    "igarch": Igarch(),
    "egarch": Egarch(),
    "aparch": Aparch(),
    "component_garch": ComponentGarch(),
    "stochastic_volatility": LogVariance(),
}

__all__ = [
    "VARIANCES",
    "Aparch",
    "ComponentGarch",
    "Constant",
    "Egarch",
    "Garch",
    "GjrGarch",
    "Igarch",
    "LogVariance",
    "StarArch",
    "TarGarch",
    "Variance",
]
