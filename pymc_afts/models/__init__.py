"""Specifications: models without their data, which declare a `pm.Model` and run on its draws."""
