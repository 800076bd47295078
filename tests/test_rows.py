"""Sparse tables and their edits, against plain dictionaries."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from surepick.arrays import appended
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.data.scale import Scale

SIZE = 8
PAIRS = st.tuples(st.integers(1, SIZE - 1), st.integers(1, SIZE - 1))
RATINGS = st.dictionaries(PAIRS, st.sampled_from([0.0, 1.0, 2.5]))
EDITS = st.tuples(st.dictionaries(PAIRS, st.sampled_from([0.0, 2.0, np.nan])), st.booleans())


def columns(entries):
    rows, ids = np.array(list(entries), np.int32).reshape(-1, 2).T.copy()
    return rows, ids, np.array(list(entries.values()), float)


def table(entries):
    rows, ids, values = columns(entries)
    return Rows.of(rows, ids, SIZE, values)


def plain(rows):
    return [
        ((row, rows.ids[at]), rows.values[at] if len(rows.values) else None)
        for row in range(rows.n_rows)
        for at in range(rows.starts[row], rows.stops[row])
    ]


def flipped(entries):
    return sorted((pair[::-1], value) for pair, value in entries.items())


@given(RATINGS, RATINGS)
def test_a_table_holds_its_entries_in_order(entries, others):
    rows = table(entries)
    assert plain(rows) == sorted(entries.items())
    assert plain(rows.transposed(SIZE)) == flipped(entries)
    assert plain(rows.filtered(rows.values > 0)) == [entry for entry in plain(rows) if entry[1]]
    assert [pair for pair, _ in plain(rows.joined(table(others)))] == sorted({*entries, *others})
    found = rows.positions(*columns(others)[:2])
    assert [rows.values[at] if at >= 0 else None for at in found] == list(map(entries.get, others))


@given(RATINGS, st.lists(EDITS, max_size=6))
def test_edits_match_a_dictionary_and_leave_earlier_snapshots_alone(ratings, edits):
    scale, seen = Scale(0, 2.5, 0.5, 2), set()
    data = Interactions(table(ratings), Rows.empty(SIZE), Rows.empty(SIZE), (), scale)
    assert plain(data.by_item) == flipped(ratings)
    snapshots = [(data, dict(ratings), set())]
    for entries, erase in edits:
        data, _ = data.edited(*columns(entries), np.full(len(entries), np.nan), SIZE, erase=erase)
        for pair, value in entries.items():
            if erase:
                ratings.pop(pair, None)
                seen.discard(pair)
            elif np.isnan(value):
                seen.add(pair)
            else:
                ratings[pair] = value
        seen -= set(ratings)
        snapshots.append((data, dict(ratings), set(seen)))
    for data, ratings, seen in snapshots:
        assert plain(data.by_user) == sorted(ratings.items())
        assert plain(data.by_item) == flipped(ratings)
        assert [pair for pair, _ in plain(data.seen)] == sorted(seen)
        assert data.total == sum(ratings.values())


def test_two_branches_of_one_array_do_not_overwrite_each_other():
    trunk = appended(np.arange(3), np.array([3]))
    left, right = appended(trunk, np.array([10])), appended(trunk, np.array([20]))
    assert np.shares_memory(trunk, left)
    assert (left.tolist(), right.tolist()) == ([0, 1, 2, 3, 10], [0, 1, 2, 3, 20])
