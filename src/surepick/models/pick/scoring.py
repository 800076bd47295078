"""From a person's picks to scores, candidates and the signals that describe them.

Items go by rank here, most picked first, so that the dense head is the start of every array.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Indices, Offsets, Singles
from surepick.data.rows import Rows
from surepick.kernels import kernel
from surepick.models.pick.heap import INDEX_MASK, entry, replace_least

SIGNALS = (
    "affinity",
    "evidence from liked picks",
    "evidence from disliked picks",
    "strength of the closest picks",
    "evidence from picks adjacent in time",
    "tag match",
    "popularity",
    "activity of the item's pickers",
    "late share of the item's picks",
    "in the head",
    "activity",
    "popularity of the user's picks",
    "late share of the user's picks",
)
N_SIGNALS = len(SIGNALS)

DISLIKED_WEIGHT = 0.7
ADJACENT_WEIGHT = 0.3
LEAST_SCORE = 1e-4  # Bounds the affinity from below.
TAG_PRIOR = 5.0  # Average picks added to everyone's tag profile.

_LIKED, _DISLIKED, _SQUARES, _ADJACENT = range(4)
_UNTOUCHED, _TOUCHED, _BARRED = range(3)


class Learned(NamedTuple):
    ranks: Indices  # By item. The other arrays go by rank.
    items: Indices
    counts: Singles  # Picks, kept up to date.
    fitted_counts: Singles  # Descending.
    early_counts: Singles  # Picks before `late`.
    activity: Singles  # The mean log activity of the item's pickers.
    head: Array
    head_units: Singles
    links: Rows
    adjacent: Rows
    tag_shares: Singles  # By tag: the share of picks that carry it.
    pick_worth: float  # What one pick adds to an item's score for everyone.
    most_gained: float  # No count exceeds its fitted count by more.
    late: float


class People(NamedTuple):
    rated: Rows
    seen: Rows
    tags: Rows
    like: float


class Tally(NamedTuple):
    """Working space for one user at a time, left as it was found."""

    sums: Singles
    marks: Array
    touched: Indices  # The ranks whose sums or marks are in use. The head always is.
    tag_counts: Singles

    @classmethod
    def blank(cls, model: Learned) -> Tally:
        n_items = len(model.ranks)
        return cls(
            np.zeros((4, n_items), np.float32),
            np.zeros(n_items, np.uint8),
            np.empty(n_items + 1, np.int32),
            np.zeros(len(model.tag_shares), np.float32),
        )


@kernel
def find_candidates(
    model: Learned,
    people: People,
    tally: Tally,
    users: Indices,
    weights: Singles,
    blocked: Rows,
    items: Indices,
    signals: Singles,
) -> None:
    sums, marks, touched, tag_counts = tally
    counts, order, tag_shares = model.counts, model.items, model.tag_shares
    tag_starts, tag_stops, tag_ids = people.tags.starts, people.tags.stops, people.tags.ids
    head, count = len(model.head), items.shape[1]
    heap = np.zeros(count, np.int64)
    heaviest = np.float32(0)
    for item in range(len(weights)):
        heaviest = max(heaviest, weights[item])

    for row in range(len(users)):
        n_touched, n_picks, popularity, lateness = _add_up(model, people, tally, users[row])
        for at in range(blocked.starts[row], blocked.stops[row]):
            rank = model.ranks[blocked.ids[at]]
            touched[n_touched] = rank
            n_touched += marks[rank] == _UNTOUCHED
            marks[rank] = _BARRED

        # After the touched items come the rest by popularity, while one could still get in.
        for at in range(n_touched + len(order) - head):
            rank = touched[at] if at < n_touched else head + at - n_touched
            if at >= n_touched:
                most_picks = np.float32(model.fitted_counts[rank] + model.most_gained)
                most = _floor(most_picks, model.pick_worth, 1.0)
                if entry(most * heaviest, 0) < heap[0]:
                    break
            if marks[rank] != (_TOUCHED if at < n_touched else _UNTOUCHED):
                continue
            item = np.int64(order[rank])
            evidence = _evidence(sums, rank)
            most = max(evidence, 0.0) + _floor(counts[rank], model.pick_worth, 1.0)
            if entry(most * weights[item], item) <= heap[0] or weights[item] <= 0 or item == 0:
                continue
            match = _match(
                tag_ids, tag_starts[item], tag_stops[item], tag_counts, tag_shares, n_picks
            )
            score = _score(evidence, _floor(counts[rank], model.pick_worth, match))
            new = entry(score * weights[item], item)
            if new > heap[0]:
                replace_least(heap, new)

        activity = math.log1p(n_picks)
        for place in range(count - 1, -1, -1):
            item = ~heap[0] & INDEX_MASK if heap[0] else 0
            last = heap[place]
            if place:
                replace_least(heap[:place], last)
            heap[place] = 0
            items[row, place] = item
            rank = np.int64(model.ranks[item])
            match = _match(
                tag_ids, tag_starts[item], tag_stops[item], tag_counts, tag_shares, n_picks
            )
            floor = _floor(counts[rank], model.pick_worth, match)
            signals[row, place, 0] = _affinity(_evidence(sums, rank), floor)
            for channel in range(4):
                value = sums[channel, rank]
                signals[row, place, 1 + channel] = math.copysign(math.sqrt(abs(value)), value)
            signals[row, place, 1 + _SQUARES] = math.sqrt(signals[row, place, 1 + _SQUARES])
            signals[row, place, 5] = match
            signals[row, place, 6] = math.log(counts[rank] + np.float32(1))
            signals[row, place, 7] = model.activity[rank]
            signals[row, place, 8] = (counts[rank] - model.early_counts[rank]) / (counts[rank] + 3)
            signals[row, place, 9] = rank < head
            signals[row, place, 10] = activity
            signals[row, place, 11] = popularity
            signals[row, place, 12] = lateness
        _clear(tally, n_touched)


@kernel
def find_affinities(
    model: Learned,
    people: People,
    tally: Tally,
    users: Indices,
    items: Indices,
    pairs: Offsets,
    result: Singles,
) -> None:
    """Answer `pairs`, which are positions in the other three arrays, grouped by user."""
    sums, tag_counts, tag_shares = tally.sums, tally.tag_counts, model.tag_shares
    tag_starts, tag_stops, tag_ids = people.tags.starts, people.tags.stops, people.tags.ids
    at = 0
    while at < len(pairs):
        user = users[pairs[at]]
        n_touched, n_picks, _, _ = _add_up(model, people, tally, user)
        while at < len(pairs) and users[pairs[at]] == user:
            item = items[pairs[at]]
            rank = np.int64(model.ranks[item])
            match = _match(
                tag_ids, tag_starts[item], tag_stops[item], tag_counts, tag_shares, n_picks
            )
            floor = _floor(model.counts[rank], model.pick_worth, match)
            result[pairs[at]] = _affinity(_evidence(sums, rank), floor)
            at += 1
        _clear(tally, n_touched)


@kernel
def _add_up(
    model: Learned, people: People, tally: Tally, user: int
) -> tuple[int, int, float, float]:
    """Tally a user's picks. Gives the ranks touched, the picks, their popularity and lateness."""
    sums, marks, touched, tag_counts = tally
    rated, seen, tags, like = people
    links, adjacent, head = model.links, model.adjacent, len(model.head)
    for rank in range(head):
        touched[rank], marks[rank] = rank, _TOUCHED
    n_touched, popularity, n_late = head, 0.0, 0
    n_rated = rated.stops[user] - rated.starts[user]
    n_picks = n_rated + seen.stops[user] - seen.starts[user]
    squares, nearby = sums[_SQUARES], sums[_ADJACENT]
    for pick in range(n_picks):
        at = rated.starts[user] + pick
        item = rated.ids[at] if pick < n_rated else seen.ids[seen.starts[user] + pick - n_rated]
        evidence = sums[_DISLIKED if pick < n_rated and rated.values[at] < like else _LIKED]
        n_late += not (pick < n_rated and len(rated.times) and rated.times[at] < model.late)
        rank = model.ranks[item]
        popularity += math.log(model.counts[rank] + np.float32(1))
        touched[n_touched] = rank
        n_touched += marks[rank] == _UNTOUCHED
        marks[rank] = _BARRED
        for at in range(tags.starts[item], tags.stops[item]):
            tag_counts[tags.ids[at]] += 1
        if rank < head:
            row, unit = model.head[rank], model.head_units[rank]
            for target in range(head):
                weight = np.float32(row[target]) * unit
                evidence[target] += weight
                squares[target] += weight * (weight if weight > 0 else np.float32(0))
        for at in range(np.uint64(links.starts[rank]), np.uint64(links.stops[rank])):
            linked, weight = np.uint32(links.ids[at]), np.float32(links.values[at])
            evidence[linked] += weight
            squares[linked] += weight * weight
            touched[np.uint64(n_touched)] = linked
            n_touched += marks[linked] == _UNTOUCHED
            marks[linked] = max(marks[linked], _TOUCHED)
        for at in range(np.uint64(adjacent.starts[rank]), np.uint64(adjacent.stops[rank])):
            linked = np.uint32(adjacent.ids[at])
            nearby[linked] += np.float32(adjacent.values[at])
            touched[np.uint64(n_touched)] = linked
            n_touched += marks[linked] == _UNTOUCHED
            marks[linked] = max(marks[linked], _TOUCHED)
    return n_touched, n_picks, popularity / max(n_picks, 1), (n_late + 0.5) / (n_picks + 0.5)


@kernel
def _clear(tally: Tally, n_touched: int) -> None:
    for at in range(n_touched):
        rank = np.uint32(tally.touched[at])
        tally.marks[rank] = _UNTOUCHED
        for channel in range(4):
            tally.sums[channel, rank] = 0
    for tag in range(len(tally.tag_counts)):
        tally.tag_counts[tag] = 0


@kernel
def _match(
    tags: Indices, start: int, stop: int, tag_counts: Singles, tag_shares: Singles, n_picks: int
) -> float:
    """From 0 to 1: how much more than other people the user picks these tags. Neutral is ½."""
    total = 0.0
    for at in range(start, stop):
        usual = tag_shares[tags[at]]
        own = (tag_counts[tags[at]] + TAG_PRIOR * usual) / (n_picks + TAG_PRIOR)
        total += own / (own + usual)
    return total / (stop - start) if stop > start else 0.5


@kernel
def _evidence(sums: Singles, rank: int) -> float:
    picks = sums[_LIKED, rank] + DISLIKED_WEIGHT * sums[_DISLIKED, rank]
    return picks + ADJACENT_WEIGHT * sums[_ADJACENT, rank]  # type: ignore[no-any-return]


@kernel
def _floor(count: float, pick_worth: float, match: float) -> float:
    """The score of an item that none of the user's picks speak for or against."""
    return (count + 0.5) * pick_worth * 2 * match


@kernel
def _score(evidence: float, floor: float) -> float:
    """Positive and rising: `floor` with no evidence, and near `evidence` when that is large."""
    larger = (abs(evidence) + math.sqrt(evidence * evidence + 4 * floor * floor)) / 2
    return larger if evidence >= 0 else floor * floor / larger


@kernel
def _affinity(evidence: float, floor: float) -> float:
    return math.log(np.float32(_score(evidence, floor) + LEAST_SCORE))
