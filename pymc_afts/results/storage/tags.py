"""The name of each built-in part in a saved file.

A class may be renamed or moved, but its tag never changes and never passes to another equation.
"""

from pymc_afts.components import chain, errors, log_variance, means, variances
from pymc_afts.gp.specification import GPBeta
from pymc_afts.models import stochastic, switching, threshold, univariate
from pymc_afts.parts import External, Part
from pymc_afts.priors import Prior

TAGS: dict[str, type[Part]] = {
    "prior": Prior,
    "external": External,
    "law.normal": errors.Normal,
    "law.t": errors.StudentT,
    "law.skewt": errors.SkewedT,
    "mean.linear": means.LinearMean,
    "variance.constant": variances.Constant,
    "variance.garch": variances.Garch,
    "variance.gjr_garch": variances.GjrGarch,
    "variance.tar_garch": variances.TarGarch,
    "variance.star_arch": variances.StarArch,
    "variance.igarch": variances.Igarch,
    "variance.egarch": variances.Egarch,
    "variance.stochastic": log_variance.LogVariance,
    "regimes.chain": chain.Chain,
    "model.univariate": univariate.Univariate,
    "model.markov_switching": switching.MarkovSwitching,
    "model.setar": threshold.Setar,
    "model.lstar": threshold.Lstar,
    "model.stochastic_volatility": stochastic.StochasticVolatility,
    "model.gp_beta": GPBeta,
}
