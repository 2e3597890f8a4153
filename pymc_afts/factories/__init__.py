"""The public functions that check their arguments, choose the parts and return a `pm.Model`."""
