"""Means, variances and error laws: small immutable parts of pure tensor maths."""
