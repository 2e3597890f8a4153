"""The name of each built-in part in a saved file.

A class may be renamed or moved, but its tag never changes and never passes to another equation.
"""

from pymc_afts.components import errors, means, variances
from pymc_afts.gp.specification import GPBeta
from pymc_afts.models import grid, univariate
from pymc_afts.models.regimes import base, chain, markov, threshold
from pymc_afts.parts import External, Part
from pymc_afts.priors import Prior

TAGS: dict[str, type[Part]] = {
    "prior": Prior,
    "external": External,
    "law.normal": errors.Normal,
    "law.t": errors.StudentT,
    "law.skewt": errors.SkewedT,
    "law.ged": errors.Ged,
    "mean.linear": means.LinearMean,
    "variance.constant": variances.Constant,
    "variance.garch": variances.Garch,
    "variance.gjr_garch": variances.GjrGarch,
    "variance.tar_garch": variances.TarGarch,
    "variance.star_arch": variances.StarArch,
    "variance.igarch": variances.Igarch,
    "variance.egarch": variances.Egarch,
    "variance.aparch": variances.Aparch,
    "variance.component_garch": variances.ComponentGarch,
    "variance.stochastic": variances.LogVariance,
    "regimes.none": base.Regimes,
    "regimes.chain": chain.Chain,
    "regimes.markov": markov.Markov,
    "regimes.setar": threshold.Setar,
    "regimes.lstar": threshold.Lstar,
    "model.univariate": univariate.Univariate,
    "model.stochastic_volatility": grid.StochasticVolatility,
    "model.gp_beta": GPBeta,
}
