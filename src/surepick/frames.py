"""Polars columns and tables by their cheapest route: for one list, they are half the work."""

import polars as pl
from polars.datatypes import DataTypeClass

from surepick.arrays import Array

_FEW = 64  # Up to here, Polars takes a list faster than an array.


def column(name: str, values: Array, dtype: DataTypeClass = pl.Float64) -> pl.Series:
    return pl.Series(name, values.tolist() if len(values) <= _FEW else values, dtype)


def positions(indices: Array) -> pl.Series:
    """For `series[positions]`, which is ten times as quick as `gather`."""
    return column("", indices, pl.UInt32)


def frame(columns: list[pl.Series]) -> pl.DataFrame:
    return columns[0].to_frame().hstack(columns[1:], in_place=True)
