"""Series as the models take them: returns, dates and validation. Never imports PyMC."""
