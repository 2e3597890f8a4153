"""Structures of regimes: none, a hidden Markov chain, or a threshold."""
