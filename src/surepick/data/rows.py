"""A sparse table whose rows can be replaced without copying the others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surepick.arrays import (
    Array,
    Floats,
    Indices,
    Offsets,
    appended,
    for_kernel,
    growable,
    padded,
)
from surepick.kernels import in_blocks, kernel

ABSENT: Floats = np.empty(0)
_AS_GIVEN: Indices = np.empty(0, np.int32)
_BLOCK = 32_768


class Rows(NamedTuple):
    """Row `r` is `ids[starts[r]:stops[r]]`, ascending. Kernels take it as it is.

    `values` and `times` run beside `ids`, or are empty where the table has none. Replaced rows
    leave stale entries behind, so read the three through `starts` and `stops` or after `packed`.
    """

    starts: Offsets
    stops: Offsets
    ids: Indices
    values: Floats
    times: Floats

    @classmethod
    def of(
        cls, rows: Array, ids: Array, n_rows: int, values: Floats = ABSENT, times: Floats = ABSENT
    ) -> Rows:
        """Group distinct (row, id) entries, given in any order."""
        rows, ids = for_kernel(rows, np.int32), for_kernel(ids, np.int32)
        entries = (rows, ids, for_kernel(values, np.float64), for_kernel(times, np.float64))
        if (rows[1:] < rows[:-1]).any():
            grouped = _grouped(*entries, n_rows)
            if _ascending(grouped):
                return grouped
            entries = (grouped.owners(), *grouped[2:])
        return _sorted(*entries, n_rows)

    @classmethod
    def empty(cls, n_rows: int) -> Rows:
        return _blank(np.zeros(n_rows, np.int64), False, False)

    @property
    def n_rows(self) -> int:
        return len(self.starts)

    @property
    def counts(self) -> Offsets:
        return self.stops - self.starts

    @property
    def entries(self) -> list[Array]:
        return [self.ids, self.values, self.times]

    def span(self, row: int) -> slice:
        return slice(self.starts[row], self.stops[row])

    def owners(self) -> Indices:
        """The row of each entry of `packed()`."""
        return np.arange(self.n_rows, dtype=np.int32).repeat(self.counts)

    def select(self, rows: Array) -> Rows:
        """The given rows, in the given order, sharing this table's entries."""
        return Rows(self.starts[rows], self.stops[rows], self.ids, self.values, self.times)

    def packed(self) -> Rows:
        """The same table with its rows end to end and nothing stale, as in a CSR matrix."""
        if _end_to_end(self.starts, self.stops, len(self.ids)):
            return self
        table = _blank(self.counts, len(self.values) > 0, len(self.times) > 0)
        _copy_rows(self, table)
        return table

    def filtered(self, kept: Array) -> Rows:
        """The entries of a packed table that a mask keeps."""
        dropped = np.flatnonzero(~kept)
        starts, stops = (ends - dropped.searchsorted(ends) for ends in (self.starts, self.stops))
        columns = (column[kept] if len(column) else column for column in self.entries)
        return Rows(starts, stops, *columns)

    def joined(self, other: Rows) -> Rows:
        """Each row's ids in either table."""
        if len(self.ids) == 0 or len(other.ids) == 0:
            return self if len(self.ids) else other
        keys = [
            table.owners().astype(np.int64) << 32 | table.packed().ids for table in (self, other)
        ]
        pairs = np.union1d(*keys)
        return Rows.of(pairs >> 32, pairs & 0xFFFFFFFF, self.n_rows)

    def transposed(self, n_ids: int, keep_times: bool = False) -> Rows:
        rows = self.packed()
        times = rows.times if keep_times else ABSENT
        return _grouped(rows.ids, rows.owners(), rows.values, times, n_ids)

    def positions(self, rows: Indices, ids: Indices) -> Offsets:
        """Where each (row, id) stands in `self.ids`, or -1."""
        found = np.empty(len(rows), np.int64)
        _search(self, rows, ids, found)
        return found

    def replaced(self, rows: Array, contents: Rows, n_rows: int) -> Rows:
        """A table of `n_rows` rows in which `rows[k]` holds row `k` of `contents`."""
        contents = contents.packed()
        starts, stops = padded(self.starts, n_rows), padded(self.stops, n_rows)
        starts[rows], stops[rows] = contents.starts + len(self.ids), contents.stops + len(self.ids)
        columns = (
            appended(old, new) for old, new in zip(self.entries, contents.entries, strict=True)
        )
        table = Rows(starts, stops, *columns)
        moved = table.ids.base is not self.ids.base
        return table.packed() if moved else table  # Growth costs a copy anyway: drop the stale.


def positions_by(indices: Array) -> tuple[Indices, Offsets]:
    """A stable `argsort` in linear time, and where the positions of each index stop in it."""
    indices = for_kernel(indices, np.int32)
    stops = _counted(indices, int(indices.max(initial=0)) + 1)
    return _counting_order(indices, stops), stops


def _blank(counts: Array, with_values: bool, with_times: bool) -> Rows:
    stops = counts.cumsum(dtype=np.int64)
    total = int(stops[-1]) if len(stops) else 0
    values, times = (
        growable((total,), np.float64) if kept else ABSENT for kept in (with_values, with_times)
    )
    return Rows(stops - counts, stops, growable((total,), np.int32), values, times)


def _grouped(rows: Indices, ids: Indices, values: Floats, times: Floats, n_rows: int) -> Rows:
    """The entries by row, and within a row in the order given."""
    table = _blank(_counted(rows, n_rows), len(values) > 0, len(times) > 0)
    _scatter(rows, ids, values, times, _AS_GIVEN, table.starts.copy(), table)
    return table


def _sorted(rows: Indices, ids: Indices, values: Floats, times: Floats, n_rows: int) -> Rows:
    """Entries whose `rows` ascend, sorted by id in blocks of rows small enough to stay in cache."""
    edges = np.searchsorted(rows, np.arange(n_rows + 1, dtype=np.int32))
    if edges[0] > 0 or edges[-1] < len(rows):
        raise IndexError("A row is out of range.")
    table = _blank(np.diff(edges), len(values) > 0, len(times) > 0)
    free, n_ids = table.starts.copy(), int(ids.max(initial=0)) + 1

    def sort(start: int, stop: int) -> None:
        block = slice(*edges[np.searchsorted(edges, [start, stop])])
        order, _ = positions_by(ids[block])
        _scatter(rows[block], ids[block], values[block], times[block], order, free, table)

    in_blocks(sort, len(rows), max(_BLOCK, n_ids))
    return table


@kernel
def _end_to_end(starts: Offsets, stops: Offsets, n_entries: int) -> bool:
    end = 0
    for row in range(len(starts)):
        if starts[row] != end:
            return False
        end = stops[row]
    return end == n_entries


@kernel
def _counted(indices: Indices, bound: int) -> Offsets:
    """`np.bincount`, which would first copy `indices` into a wider type."""
    counts = np.zeros(bound, np.int64)
    for index in indices:
        if not 0 <= index < bound:
            raise IndexError("An index is out of range.")
        counts[index] += 1
    return counts


@kernel
def _counting_order(indices: Indices, counts: Offsets) -> Indices:
    """`np.argsort(indices)`. It turns `counts` into their running sums."""
    order, running = np.empty(len(indices), np.int32), 0
    for index in range(len(counts)):
        counts[index], running = running, running + counts[index]
    for entry in range(len(indices)):
        key = np.uint32(indices[entry])
        order[np.uint64(counts[key])] = entry
        counts[key] += 1
    return order


@kernel
def _scatter(
    rows: Indices,
    ids: Indices,
    values: Floats,
    times: Floats,
    order: Indices,
    free: Offsets,
    table: Rows,
) -> None:
    """Put each entry, in `order` if there is one, at its row's next `free` place."""
    for turn in range(len(rows)):
        entry = np.uint64(order[turn] if len(order) else turn)
        row = np.uint32(rows[entry])
        at = np.uint64(free[row])
        free[row] += 1
        table.ids[at] = ids[entry]
        if len(values):
            table.values[at] = values[entry]
        if len(times):
            table.times[at] = times[entry]


@kernel
def _ascending(table: Rows) -> bool:
    for row in range(len(table.starts)):
        for at in range(table.starts[row] + 1, table.stops[row]):
            if table.ids[at] < table.ids[at - 1]:
                return False
    return True


@kernel
def _copy_rows(source: Rows, table: Rows) -> None:
    for row in range(len(table.starts)):
        shift = source.starts[row] - table.starts[row]
        for at in range(table.starts[row], table.stops[row]):
            table.ids[at] = source.ids[at + shift]
            if len(table.values):
                table.values[at] = source.values[at + shift]
            if len(table.times):
                table.times[at] = source.times[at + shift]


@kernel
def _search(table: Rows, rows: Indices, ids: Indices, found: Offsets) -> None:
    for query in range(len(rows)):
        low, stop = table.starts[rows[query]], table.stops[rows[query]]
        high = stop
        while low < high:
            middle = (low + high) >> 1
            if table.ids[middle] < ids[query]:
                low = middle + 1
            else:
                high = middle
        found[query] = low if low < stop and table.ids[low] == ids[query] else -1
