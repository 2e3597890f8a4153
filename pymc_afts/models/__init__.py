"""Specifications, and the factories that turn one and its data into a `pm.Model`."""
