"""A PyMC model zoo for financial time series: volatility, regimes and moving betas."""

import lazy_loader

# Names load on first use, from the list in __init__.pyi, so that `pymc-afts --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
