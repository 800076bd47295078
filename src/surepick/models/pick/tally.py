"""Adding up what one person's picks say about every item.

Items go by rank here, most picked first, so that the dense head is the start of every array.
Unsigned indices spare Numba a test for negative ones.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Indices, Singles
from surepick.data.rows import Rows
from surepick.kernels import kernel

LIKED, DISLIKED, SQUARES, ADJACENT = range(4)
UNTOUCHED, TOUCHED, BARRED = 0, 1, 3
_ROWS_PER_FLUSH = 256  # No more bytes than this are sure to add up within 16 bits.
_SQUARE_SHIFT = 7  # Makes the square of a byte a byte.
_SQUARE_UNIT = np.float32(2**_SQUARE_SHIFT)


class Learned(NamedTuple):
    ranks: Indices  # By item. The other arrays go by rank.
    items: Indices
    counts: Singles  # Picks, kept up to date.
    fitted_counts: Singles  # Descending.
    trends: Singles  # The log of the item's recent picks over what its count leads one to expect.
    activity: Singles  # The mean log activity of the item's pickers.
    head: Array  # Bytes, from picked item to scored item.
    head_units: Singles  # What one is worth in each column.
    links: Rows
    adjacent: Rows
    tag_shares: Singles  # By tag: the share of picks that carry it.
    pick_worth: float  # What one pick adds to an item's score for everyone.
    most_gained: float  # No count exceeds its fitted count by more.


class People(NamedTuple):
    rated: Rows
    seen: Rows
    tags: Rows
    like: float


class Tally(NamedTuple):
    """Working space for one user at a time, whose cost follows what that user touches."""

    sums: Singles  # Channels × ranks.
    marks: Array
    touched: Indices  # The ranks that have a mark.
    tag_counts: Singles
    head_sums: Array  # The first three channels, in the head's own units.

    @classmethod
    def blank(cls, model: Learned) -> Tally:
        n_items = len(model.ranks)
        return cls(
            np.zeros((4, n_items), np.float32),
            np.zeros(n_items, np.uint8),
            np.empty(n_items + 1, np.int32),
            np.zeros(len(model.tag_shares), np.float32),
            np.zeros((3, len(model.head)), np.int16),
        )


@kernel
def add_up(
    model: Learned, people: People, tally: Tally, user: int
) -> tuple[int, int, float, float]:
    """Tally a user. Gives the ranks touched, and the picks' number, popularity and liked share."""
    sums, marks, touched, tag_counts, head_sums = tally
    rated, seen, tags, like = people
    links, adjacent, head, units = model.links, model.adjacent, model.head, model.head_units
    squares = head_sums[SQUARES]
    n_rated = rated.stops[user] - rated.starts[user]
    n_picks = n_rated + seen.stops[user] - seen.starts[user]
    n_touched, n_disliked, popularity = np.uint64(0), 0, 0.0
    for pick in range(n_picks):
        at = rated.starts[user] + pick
        item = rated.ids[at] if pick < n_rated else seen.ids[seen.starts[user] + pick - n_rated]
        channel = np.uint64(pick < n_rated and rated.values[at] < like)
        rank = np.uint64(model.ranks[item])
        n_disliked += channel == DISLIKED
        popularity += math.sqrt(model.counts[rank])
        touched[n_touched] = rank
        n_touched += np.uint64(marks[rank] == UNTOUCHED)
        marks[rank] = BARRED
        for tag_at in range(tags.starts[item], tags.stops[item]):
            tag_counts[tags.ids[tag_at]] += 1

        for link in range(np.uint64(links.starts[rank]), np.uint64(links.stops[rank])):
            linked, weight = np.uint32(links.ids[link]), np.float32(links.values[link])
            mark = marks[linked]
            sums[channel, linked] += weight
            sums[SQUARES, linked] += weight * weight
            touched[n_touched], marks[linked] = linked, mark | TOUCHED
            n_touched += np.uint64(mark == UNTOUCHED)
        for link in range(np.uint64(adjacent.starts[rank]), np.uint64(adjacent.stops[rank])):
            linked = np.uint32(adjacent.ids[link])
            mark = marks[linked]
            sums[ADJACENT, linked] += np.float32(adjacent.values[link])
            touched[n_touched], marks[linked] = linked, mark | TOUCHED
            n_touched += np.uint64(mark == UNTOUCHED)

        if rank < len(head):
            row, evidence = head[rank], head_sums[channel]
            for target in range(len(row)):
                evidence[target] += row[target]
            for target in range(len(row)):
                byte = np.uint16(max(row[target], np.int8(0)))
                squares[target] += np.uint16(byte * byte) >> _SQUARE_SHIFT
        if (pick + 1) % _ROWS_PER_FLUSH == 0 or pick + 1 == n_picks:
            for target in range(len(head)):
                sums[SQUARES, target] += squares[target] * _SQUARE_UNIT * units[target] ** 2
                squares[target] = 0
            for flushed in range(SQUARES):
                for target in range(len(head)):
                    sums[flushed, target] += head_sums[flushed, target] * units[target]
                    head_sums[flushed, target] = 0
    liking = 1 - (n_disliked + 1) / (n_picks + 2)
    return np.int64(n_touched), n_picks, math.log1p(popularity / max(n_picks, 1)), liking  # type: ignore[return-value]


@kernel
def clear(tally: Tally, n_touched: int) -> None:
    sums, marks, touched, tag_counts, head_sums = tally
    # Wiping a run is far quicker than wiping scattered places.
    run = len(marks) if len(marks) < 16 * n_touched else head_sums.shape[1]
    for channel in range(len(sums)):
        for rank in range(run):
            sums[channel, rank] = 0
    for rank in range(run):
        marks[rank] = UNTOUCHED
    for at in range(n_touched if run < len(marks) else 0):
        marks[touched[at]] = UNTOUCHED
        for channel in range(len(sums)):
            sums[channel, touched[at]] = 0
    for tag in range(len(tag_counts)):
        tag_counts[tag] = 0
