"""Panels: one model for many series, whose parameters share hierarchical priors."""
