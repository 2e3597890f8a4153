"""Means, variances, error laws and regimes: small immutable parts of pure tensor maths."""
