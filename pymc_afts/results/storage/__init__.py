"""Saved fits: one netCDF file, which every later release opens."""

from pymc_afts.results.storage.netcdf import checksum, describe, read, write

__all__ = ["checksum", "describe", "read", "write"]
