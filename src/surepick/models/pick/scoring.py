"""From a person's tally to scores, candidates and the signals that describe them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from surepick.arrays import Indices, Offsets, Singles
from surepick.data.rows import Rows
from surepick.heap import EMPTY, drain, entry, replace_least, value_of
from surepick.kernels import kernel
from surepick.lanes import LANES, add_product, larger, load, lowest_bit, reaching, store, times
from surepick.models.pick.tally import (
    ADJACENT,
    BARRED,
    DISLIKED,
    LIKED,
    SQUARES,
    Learned,
    People,
    Tally,
    add_up,
    block_of,
    clear,
)

SIGNALS = (
    "affinity",
    "evidence from liked picks",
    "evidence from disliked picks",
    "strength of the closest picks",
    "evidence from picks adjacent in time",
    "tag match",
    "popularity",
    "activity of the item's pickers",
    "the caller's weight for the item",
    "in the head",
    "activity",
    "popularity of the user's picks",
    "liked share of the user's picks",
    "trend",
)
N_SIGNALS = len(SIGNALS)

DISLIKED_WEIGHT = np.float32(0.7)
ADJACENT_WEIGHT = np.float32(0.3)
LEAST_SCORE = np.float32(1e-4)  # Bounds the affinity from below.
TAG_PRIOR = 5.0  # Average picks added to everyone's tag profile.

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_ROUNDING = np.float32(1.00001)  # Keeps a bound a bound.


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
    """Fill `items` and `signals`."""
    rank: Any
    sums, touched, tag_counts, _ = tally
    counts, order, shares, tags = model.counts, model.items, model.tag_shares, people.tags
    head, count, worth = len(model.head), items.shape[1], np.float32(model.pick_worth)
    heap = np.full(count, EMPTY)
    weighed = min(max(head, 2 * count), len(order)) // LANES * LANES
    ranked_weights, keys = np.empty(weighed, np.float32), np.empty(weighed, np.float32)
    for rank in range(weighed):
        ranked_weights[rank] = weights[np.uint32(order[rank])]

    for row in range(len(users)):
        n_picks, popularity, liking = add_up(model, people, tally, users[row])
        if len(blocked.ids):
            for at in range(blocked.starts[row], blocked.stops[row]):
                rank = model.ranks[blocked.ids[at]]
                sums[BARRED, rank], touched[block_of(rank)] = 1, True

        # Evidence alone gives a bar that `count` of the most picked items surely reach.
        for first in range(0, weighed, LANES):
            weight = times(_block_open(sums, first), load(ranked_weights, first))
            store(keys, first, times(_block_evidence(sums, first), weight))
        bar = _bar(keys, count) / _ROUNDING

        # A score is at most its positive evidence plus its popularity's worth: most fall short.
        for first in range(0, len(order), LANES):
            floor = np.float32(model.fitted_counts[first] + model.most_gained + _HALF) * worth
            if not touched[block_of(first)] and floor < bar:
                continue
            most = larger(_block_evidence(sums, first), _ZERO)
            if first + LANES <= len(counts):  # One item's gain must not raise every ceiling.
                most = add_product(most, worth, add_product(_HALF, _ONE, load(counts, first)))
            else:
                most = add_product(most, _ONE, floor)
            most = times(most, _block_open(sums, first))
            if first < weighed:
                most = times(most, load(ranked_weights, first))
            hopeful = reaching(most, bar)
            while hopeful:
                rank, hopeful = first + lowest_bit(hopeful), hopeful & hopeful - 1
                item = np.int64(order[rank] if rank < len(order) else 0)
                if item and weights[item] > 0 and not sums[BARRED, rank]:
                    match = _match(tags, item, tag_counts, shares, n_picks)
                    score = _score(_evidence(sums, rank), counts[rank], worth, match)
                    new = entry(score * weights[item], item)
                    if new > heap[0]:
                        replace_least(heap, count, new)
                        bar = max(bar, value_of(heap[0]) / _ROUNDING)

        activity = math.log1p(n_picks)
        drain(heap, items[row], np.int64(0))
        for place in range(count):
            item = np.int64(items[row, place])
            rank = np.int64(model.ranks[item])
            match = _match(tags, item, tag_counts, shares, n_picks)
            score = _score(_evidence(sums, rank), counts[rank], worth, match)
            described = (
                math.log(score + LEAST_SCORE),
                _root(sums[LIKED, rank]),
                _root(sums[DISLIKED, rank]),
                _root(_root(sums[SQUARES, rank])),
                _root(sums[ADJACENT, rank]),
                match,
                math.log(counts[rank] + _ONE),
                model.activity[rank],
                weights[item],
                np.float32(rank < head),
                np.float32(activity),
                np.float32(popularity),
                np.float32(liking),
                model.trends[rank],
            )
            for column in range(N_SIGNALS):
                signals[row, place, column] = described[column]
        clear(tally)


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
    at, worth = 0, np.float32(model.pick_worth)
    while at < len(pairs):
        user = users[pairs[at]]
        n_picks = add_up(model, people, tally, user)[0]
        while at < len(pairs) and users[pairs[at]] == user:
            item = np.int64(items[pairs[at]])
            rank = np.int64(model.ranks[item])
            match = _match(people.tags, item, tally.tag_counts, model.tag_shares, n_picks)
            score = _score(_evidence(tally.sums, rank), model.counts[rank], worth, match)
            result[pairs[at]] = math.log(score + LEAST_SCORE)
            at += 1
        clear(tally)


@kernel
def _bar(keys: Singles, count: int) -> Any:
    """A value that `count` of `keys` reach, but not many more; or 0."""
    low, high = _ZERO, np.float32(2)
    for _ in range(12):
        middle, reached = (low + high) * _HALF, np.int32(0)
        for at in range(len(keys)):
            reached = np.int32(reached + (keys[at] >= middle))
        if reached < count:
            high = middle
        else:
            low = middle
            if reached < count + 8:
                break
    return low


@kernel
def _match(tags: Rows, item: Any, tag_counts: Singles, tag_shares: Singles, n_picks: int) -> Any:
    """From 0 to 1: how much more than other people the user picks this item's tags."""
    start, stop, total = tags.starts[item], tags.stops[item], 0.0
    for at in range(start, stop):
        usual = tag_shares[tags.ids[at]]
        own = tag_counts[tags.ids[at]] + TAG_PRIOR * usual
        total += own / (own + usual * (n_picks + TAG_PRIOR))
    return np.float32(total / (stop - start) if stop > start else 0.5)


@kernel
def _evidence(sums: Singles, rank: Any) -> Any:
    picks = sums[LIKED, rank] + DISLIKED_WEIGHT * sums[DISLIKED, rank]
    return picks + ADJACENT_WEIGHT * sums[ADJACENT, rank]


@kernel
def _block_evidence(sums: Singles, first: int) -> Any:
    """`_evidence` of the sixteen ranks from `first`."""
    width = sums.shape[1]
    liked, disliked = load(sums, LIKED * width + first), load(sums, DISLIKED * width + first)
    picks = add_product(liked, DISLIKED_WEIGHT, disliked)
    return add_product(picks, ADJACENT_WEIGHT, load(sums, ADJACENT * width + first))


@kernel
def _block_open(sums: Singles, first: int) -> Any:
    """1 for each of the sixteen ranks from `first` that is not barred, and otherwise 0."""
    return add_product(_ONE, -_ONE, load(sums, BARRED * sums.shape[1] + first))


@kernel
def _score(evidence: Any, count: Any, pick_worth: Any, match: Any) -> Any:
    """Positive and rising: popularity and tags with no evidence, the evidence if it is large."""
    floor, half = (count + _HALF) * pick_worth * match, abs(evidence) * _HALF
    rising = half + math.sqrt(half * half + floor * floor)
    return rising if evidence >= 0 else floor * (floor / rising)


@kernel
def _root(value: Any) -> Any:
    return math.copysign(math.sqrt(abs(value)), value)
