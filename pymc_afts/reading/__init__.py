"""Read prices and returns from text, Excel and Parquet files."""

from .readers import read_series, read_table

__all__ = ["read_series", "read_table"]
