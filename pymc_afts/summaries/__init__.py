"""Tables and test statistics of draws and residuals, for results and plots alike."""
