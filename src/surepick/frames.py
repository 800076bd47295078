"""Polars columns and tables by their cheapest route: for one list, they are much of the work.

A new column costs as much as ten slices, and `gather` as much as ten `series[positions]`.
"""

import polars as pl
from polars.datatypes import DataTypeClass

from surepick.arrays import Array, Floats

_FEW = 64  # Up to here, Polars takes a list faster than an array.
_RANKS = pl.Series("rank", range(1, 1 + _FEW), pl.Int64)


def gathered(indices: Array, *sources: pl.Series) -> list[pl.Series]:
    """Each of `sources` at `indices`."""
    if 0 < len(indices) <= _FEW and len(distinct := set(indices.tolist())) == 1:
        return [source.new_from_index(min(distinct), len(indices)) for source in sources]
    positions = _column("", indices, pl.UInt32)
    return [source[positions] for source in sources]


def rank_column(ranks: Array) -> pl.Series:
    """The ranks of whole lists, one after another."""
    if 0 < len(ranks) <= _FEW and ranks[-1] == len(ranks):
        return _RANKS.slice(0, len(ranks))
    return _column("rank", ranks, pl.Int64)


def float_columns(table: Floats, names: tuple[str, ...]) -> list[pl.Series]:
    whole, length = _column("", table.ravel("F"), pl.Float64), len(table)
    return [whole.slice(at * length, length).alias(name) for at, name in enumerate(names)]


def frame(columns: list[pl.Series]) -> pl.DataFrame:
    return columns[0].to_frame().hstack(columns[1:], in_place=True)


def _column(name: str, values: Array, dtype: DataTypeClass) -> pl.Series:
    return pl.Series(name, values.tolist() if len(values) <= _FEW else values, dtype)
