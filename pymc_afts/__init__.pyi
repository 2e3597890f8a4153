from . import datasets as datasets
from .fitting import Fit as Fit
from .fitting import fit as fit
from .fitting import load as load
from .inputs.returns import returns as returns
from .models.at_parameters import log_likelihood as log_likelihood
from .models.at_parameters import simulate as simulate
from .models.volatility import arch as arch
from .models.volatility import arma as arma
from .models.volatility import egarch as egarch
from .models.volatility import garch as garch
from .models.volatility import gjr_garch as gjr_garch
from .models.volatility import igarch as igarch
from .models.volatility import star_arch as star_arch
from .models.volatility import tar_garch as tar_garch
from .models.volatility import volatility_model as volatility_model
from .priors import Prior as Prior
from .reading import read_series as read_series
from .reading import read_table as read_table
from .results.checks import Check as Check
from .results.checks import ConvergenceWarning as ConvergenceWarning
from .results.forecast import Forecast as Forecast
from .results.predictions import Predictions as Predictions

__version__: str
