"""The command `pymc-afts`: a thin layer on the API. Nothing heavy loads before a command runs."""

from pymc_afts.cli.commands import main

__all__ = ["main"]
