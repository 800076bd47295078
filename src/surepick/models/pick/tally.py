"""Adding up what one person's picks say about every item.

Items go by rank here, most picked first, so that the dense head is the start of every array.
Sixteen ranks make a block. Unsigned indices spare Numba a test for negative ones.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from surepick.arrays import Array, Indices, Singles
from surepick.data.rows import Rows
from surepick.kernels import kernel
from surepick.lanes import LANES, prefetch, store, whole_lanes, zeros

LIKED, DISLIKED, SQUARES, ADJACENT, BARRED, _CHANNELS = range(6)
_ROWS_PER_FLUSH = 256  # No more bytes than this are sure to add up within 16 bits.
_AHEAD = 3  # Picks whose links are on their way from memory.
_SQUARE_SHIFT = 7  # Makes the square of a byte a byte.
_SQUARE_UNIT = np.float32(2**_SQUARE_SHIFT)


class Learned(NamedTuple):
    ranks: Indices  # By item. The other arrays go by rank.
    items: Indices
    counts: Singles  # Picks, kept up to date.
    fitted_counts: Singles  # Descending.
    trends: Singles  # See `trails.trends`.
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
    """Working space for one user at a time. It is all zeros between users."""

    sums: Singles  # Channels × ranks. `BARRED` is 1 for an item that must not be listed.
    touched: Array  # By block: whether it may hold anything.
    tag_counts: Singles
    head_sums: Array  # The first three channels in the head's own units.

    @classmethod
    def borrowed(cls, model: Learned) -> Tally:
        """One that was given back, if it fits: in a large catalogue, a new one costs the most."""
        sizes = whole_lanes(len(model.ranks)), len(model.tag_shares), len(model.head)
        try:
            spare = _spares.pop()
            if (spare.sums.shape[1], len(spare.tag_counts), spare.head_sums.shape[1]) == sizes:
                return spare
        except IndexError:
            pass
        width, n_tags, head = sizes
        return cls(
            np.zeros((_CHANNELS, width), np.float32),
            np.zeros(width // LANES, np.bool_),
            np.zeros(n_tags, np.float32),
            np.zeros((3, head), np.int16),
        )

    def give_back(self) -> None:
        _spares.append(self)


_spares: list[Tally] = []


@kernel
def add_up(model: Learned, people: People, tally: Tally, user: int) -> tuple[int, float, float]:
    """Tally a user. Gives the picks' number, popularity and liked share."""
    sums, touched, tag_counts, head_sums = tally
    rated, seen, tags, like = people
    links, adjacent, head = model.links, model.adjacent, model.head
    waiting, n_waiting = np.empty((2, _ROWS_PER_FLUSH), np.uint32), np.zeros(2, np.uint32)
    n_rated = rated.stops[user] - rated.starts[user]
    n_picks = n_rated + seen.stops[user] - seen.starts[user]
    n_disliked, popularity = 0, 0.0
    for pick in range(n_picks):
        at = rated.starts[user] + pick
        item = rated.ids[at] if pick < n_rated else seen.ids[seen.starts[user] + pick - n_rated]
        channel = np.uint64(pick < n_rated and rated.values[at] < like)
        rank = np.uint64(model.ranks[item])
        if pick + _AHEAD < n_rated:
            ahead = links.starts[np.uint32(model.ranks[np.uint32(rated.ids[at + _AHEAD])])]
            for step in range(0, 33, 8):
                prefetch(links.ids, ahead + step)
                prefetch(links.values, ahead + step)
        n_disliked += channel == DISLIKED
        popularity += math.sqrt(model.counts[rank])
        sums[BARRED, rank], touched[block_of(rank)] = 1, True
        for tag_at in range(tags.starts[item], tags.stops[item]):
            tag_counts[tags.ids[tag_at]] += 1

        for link in range(np.uint64(links.starts[rank]), np.uint64(links.stops[rank])):
            linked, weight = np.uint32(links.ids[link]), np.float32(links.values[link])
            sums[channel, linked] += weight
            sums[SQUARES, linked] += weight * weight
            touched[block_of(linked)] = True
        for link in range(np.uint64(adjacent.starts[rank]), np.uint64(adjacent.stops[rank])):
            linked = np.uint32(adjacent.ids[link])
            sums[ADJACENT, linked] += np.float32(adjacent.values[link])
            touched[block_of(linked)] = True

        waiting[channel, n_waiting[channel]] = rank
        n_waiting[channel] += rank < len(head)
        if (pick + 1) % _ROWS_PER_FLUSH == 0 or pick + 1 == n_picks:
            _add_head(head, model.head_units, waiting, n_waiting, head_sums, sums)
    for block in range(-(-len(head) // LANES)):
        touched[block] = True
    liking = 1 - (n_disliked + 1) / (n_picks + 2)
    return n_picks, math.log1p(popularity / max(n_picks, 1)), liking


@kernel
def _add_head(
    head: Array, units: Singles, waiting: Array, n_waiting: Array, head_sums: Array, sums: Singles
) -> None:
    """Add the rows that wait in each channel, four at a time while there are that many."""
    size, squares = len(head), head_sums[SQUARES]
    for channel in range(SQUARES):
        ranks, count, evidence = waiting[channel], np.int64(n_waiting[channel]), head_sums[channel]
        for at in range(0, count - 3, 4):
            one, two = head[ranks[at]], head[ranks[at + 1]]
            three, four = head[ranks[at + 2]], head[ranks[at + 3]]
            for target in range(size):
                a, b, c, d = one[target], two[target], three[target], four[target]
                evidence[target] += a + b + c + d
                squares[target] += _square(a) + _square(b) + _square(c) + _square(d)
        for at in range(count - count % 4, count):
            one = head[ranks[at]]
            for target in range(size):
                a = one[target]
                evidence[target] += a
                squares[target] += _square(a)
        for target in range(size):
            sums[channel, target] += evidence[target] * units[target]
            evidence[target] = 0
        n_waiting[channel] = 0
    for target in range(size):
        sums[SQUARES, target] += squares[target] * _SQUARE_UNIT * units[target] ** 2
        squares[target] = 0


@kernel
def _square(weight: np.int8) -> Any:
    byte = np.uint16(max(weight, np.int8(0)))
    return np.uint16(byte * byte) >> _SQUARE_SHIFT


@kernel
def block_of(rank: Any) -> Any:
    return np.uint64(rank) // np.uint64(LANES)


@kernel
def clear(tally: Tally) -> None:
    sums, touched, tag_counts, _ = tally
    for block in range(len(touched)):
        if touched[block]:
            touched[block] = False
            for channel in range(_CHANNELS):
                store(sums, channel * sums.shape[1] + block * LANES, zeros())
    for tag in range(len(tag_counts)):
        tag_counts[tag] = 0
