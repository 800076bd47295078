"""Users' and items' ids, and the integer indices that stand for them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from surepick.arrays import Array, Indices

# Index 0 is nobody and nothing. It never has a rating, so an unknown id needs no special case.
UNKNOWN = 0

_PLAIN_INTEGER = r"^(?:0|-?[1-9][0-9]{0,17})$"
_WHOLE_FLOAT = r"^(0|-?[1-9][0-9]*)\.0$"
_is_plain_integer = re.compile(_PLAIN_INTEGER).match


def id_text(value: object) -> str:
    """The spelling by which an id matches: 42, 42.0 and "42" are one id."""
    text = (
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    ).strip()
    return text[:-2] if text.endswith(".0") and re.match(_WHOLE_FLOAT, text) else text


def is_one_id(ids: object) -> bool:
    """As opposed to a list or column of them."""
    if isinstance(ids, (int, str, bytes)):
        return True
    return not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) == 0


def as_ids(values: pl.Series | Iterable[object]) -> pl.Series:
    """Ids as integers if all of them are plain integers, otherwise as text."""
    if not isinstance(values, pl.Series):
        values = pl.Series([id_text(value) for value in values], dtype=pl.String)
    if values.dtype.is_integer() and _plain_integers(values):
        return values.cast(pl.Int64)
    text = values.cast(pl.String).str.strip_chars()
    if text.str.ends_with(".0").any():
        text = text.str.replace(_WHOLE_FLOAT, "$1")
    return text.cast(pl.Int64) if text.str.contains(_PLAIN_INTEGER).all() else text


def _plain_integers(values: pl.Series) -> bool:
    return all(abs(end) < 10**18 for end in (values.min(), values.max()) if isinstance(end, int))


@dataclass(frozen=True, eq=False)
class _Lookup:
    """Where each id stands in a series. Built once, and shared by the vocabularies that follow."""

    ids: pl.Series

    @cached_property
    def kind(self) -> type:
        return str if self.ids.dtype == pl.String else int

    @cached_property
    def by_id(self) -> dict[object, int]:
        places = dict(zip(self.ids.to_list(), range(len(self.ids)), strict=True))
        places.pop(None, None)
        return places

    @cached_property
    def table(self) -> pl.DataFrame:
        return self.ids.alias("id").to_frame().with_row_index("index").drop_nulls()

    def find(self, ids: pl.Series) -> Indices:
        table = self.table
        if ids.dtype != self.ids.dtype:
            ids, table = ids.cast(pl.String), table.cast({"id": pl.String})
        found = ids.alias("id").to_frame().join(table, "id", "left", maintain_order="left")
        return found["index"].fill_null(UNKNOWN).to_numpy().astype(np.int32)


@dataclass(frozen=True, eq=False)
class Ids:
    """An immutable vocabulary. `values[index]` is an id, or null for `UNKNOWN` and erased ids."""

    values: pl.Series
    _lookup: _Lookup
    _added: dict[str, int] = field(default_factory=dict)

    _FEW = 256  # Up to here a dictionary beats a join.

    @classmethod
    def of(cls, ids: pl.Series) -> Ids:
        """The vocabulary of a column. Sorted, so that the order of rows changes no index."""
        distinct = as_ids(ids.unique()).drop_nulls().unique().sort()
        return cls.restore(pl.concat([distinct.clear(1), distinct]))

    @classmethod
    def indexing(cls, column: pl.Series) -> tuple[Ids, Indices]:
        """The vocabulary of a column, and each row's index. Small integers need no hashing."""
        if column.dtype == pl.String:
            column = column.cast(pl.Enum(column.unique().drop_nulls()))
        codes = column.to_physical() if column.dtype == pl.Enum else column
        if codes.dtype.is_integer() and len(codes) and not codes.has_nulls():
            numbers = codes.to_numpy()
            top = int(numbers.max())
            if numbers.min() >= 0 and top < 4 * len(numbers):
                present = np.zeros(top + 1, np.bool_)
                present[numbers] = True
                used = np.flatnonzero(present)
                kind = column.dtype
                names = (
                    kind.categories.gather(used) if isinstance(kind, pl.Enum) else pl.Series(used)
                )
                ids, index = cls.of(names.alias(column.name)), np.zeros(top + 1, np.int32)
                index[used] = ids.find(names)
                return ids, index[numbers]
        ids = cls.of(column)
        return ids, ids.find(column)

    @classmethod
    def restore(cls, values: pl.Series) -> Ids:
        return cls(values, _Lookup(values))

    def __len__(self) -> int:
        return len(self.values)

    def find_one(self, value: object) -> int:
        lookup = self._lookup
        if type(value) is lookup.kind and (index := lookup.by_id.get(value)):
            return index
        text = id_text(value)
        as_held = int(text) if lookup.kind is int and _is_plain_integer(text) else text
        return lookup.by_id.get(as_held) or self._added.get(text, UNKNOWN)

    def find_each(self, values: Sequence[object]) -> Indices:
        """Most ids come spelled as they are held, and need no tidying."""
        lookup = self._lookup
        if set(map(type, values)) == {lookup.kind}:
            with suppress(KeyError):
                return np.fromiter(map(lookup.by_id.__getitem__, values), np.int32, len(values))
        return np.fromiter(map(self.find_one, values), np.int32, len(values))

    def find(self, values: pl.Series) -> Indices:
        """Each value's index, or `UNKNOWN`."""
        if len(values) <= self._FEW:
            return self.find_each(values.to_list())
        return (self._whole_lookup if self._added else self._lookup).find(as_ids(values))

    def take(self, indices: Array) -> pl.Series:
        return self.values.gather(indices)

    def including(self, values: pl.Series) -> Ids:
        """This vocabulary with any new ids at its end."""
        unknown = self.find(values) == UNKNOWN
        if not unknown.any():
            return self
        new = as_ids(values.filter(unknown)).unique(maintain_order=True)
        dtype = self.values.dtype if new.dtype == self.values.dtype else pl.String()
        grown = pl.concat([self.values.cast(dtype), new.cast(dtype)], rechunk=True)
        if len(self._added) + len(new) > max(self._FEW, len(self) // 64):
            return Ids.restore(grown)
        added = {str(value): at for at, value in enumerate(new, start=len(self))}
        return Ids(grown, self._lookup, self._added | added)

    def without(self, index: int) -> Ids:
        """This vocabulary with one id erased. Every other id keeps its index."""
        values = self.values.clone().scatter(index, None)
        if values.dtype == pl.String and values.str.contains(_PLAIN_INTEGER).all():
            return Ids.restore(values.cast(pl.Int64))
        after = Ids.restore(values)
        if not self._added and "by_id" in vars(self._lookup):  # A copy is five times as quick.
            places = vars(after._lookup)["by_id"] = self._lookup.by_id.copy()
            del places[self.values[index]]
        return after

    @cached_property
    def _whole_lookup(self) -> _Lookup:
        return _Lookup(self.values)
