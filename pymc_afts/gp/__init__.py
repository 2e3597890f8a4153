"""Betas that move as a Gaussian process."""
