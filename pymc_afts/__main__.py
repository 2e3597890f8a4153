"""`python -m pymc_afts` is the command `pymc-afts`."""

from pymc_afts.cli import main

main()
