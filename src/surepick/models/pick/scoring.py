"""From a person's tally to scores, candidates and the signals that describe them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from surepick.arrays import Indices, Offsets, Singles
from surepick.data.rows import Rows
from surepick.heap import INDEX_MASK, entry, replace_least
from surepick.kernels import kernel
from surepick.models.pick.tally import (
    ADJACENT,
    BARRED,
    DISLIKED,
    LIKED,
    SQUARES,
    TOUCHED,
    UNTOUCHED,
    Learned,
    People,
    Tally,
    add_up,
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
    heaviest: np.float32,
    blocked: Rows,
    items: Indices,
    signals: Singles,
) -> None:
    """Fill `items` and `signals`. `heaviest` is the largest of `weights`."""
    rank: Any
    item: Any
    sums, marks, touched, tag_counts, _ = tally
    counts, order, shares, tags = model.counts, model.items, model.tag_shares, people.tags
    head, count, worth = len(model.head), items.shape[1], np.float32(model.pick_worth)
    heap = np.zeros(count, np.int64)
    head_weights, least_keys = np.empty(head, np.float32), np.empty(head, np.float32)
    hopeful = np.empty(len(touched), np.int32)
    for rank in range(head):
        head_weights[rank] = weights[order[rank]]

    for row in range(len(users)):
        n_touched, n_picks, popularity, liking = add_up(model, people, tally, users[row])
        for at in range(blocked.starts[row], blocked.stops[row]):
            rank = model.ranks[blocked.ids[at]]
            touched[n_touched] = rank
            n_touched += marks[rank] == UNTOUCHED
            marks[rank] = BARRED

        # A quick pass finds a bar that `count` items surely reach, and those that might.
        for rank in range(head):
            least = _evidence(sums, rank) * head_weights[rank]
            least_keys[rank] = least if marks[rank] != BARRED else _ZERO
        bar, n_hopeful = _bar(least_keys, count), 0
        for rank in range(head):
            most = _ceiling(_evidence(sums, rank), counts[rank], worth) * head_weights[rank]
            hopeful[np.uint64(n_hopeful)] = rank
            n_hopeful += (most >= bar) & (marks[rank] != BARRED)
        for at in range(n_touched):
            rank = np.int64(np.uint32(touched[at]))
            most = _ceiling(_evidence(sums, rank), counts[rank], worth) * heaviest
            hopeful[np.uint64(n_hopeful)] = rank
            n_hopeful += (most >= bar) & (marks[rank] == TOUCHED) & (rank >= head)

        # After those come the untouched items by popularity, while one could still get in.
        for at in range(n_hopeful + len(order) - head):
            rank = hopeful[at] if at < n_hopeful else head + at - n_hopeful
            if at >= n_hopeful:
                most_picks = np.float32(model.fitted_counts[rank] + model.most_gained)
                if entry(_ceiling(_ZERO, most_picks, worth) * heaviest, np.int64(0)) < heap[0]:
                    break
                if marks[rank] != UNTOUCHED:
                    continue
            item = np.int64(order[rank])
            if item and weights[item] > 0:
                match = _match(tags, item, tag_counts, shares, n_picks)
                score = _score(_evidence(sums, rank), counts[rank], worth, match)
                new = entry(score * weights[item], item)
                if new > heap[0]:
                    replace_least(heap, count, new)

        activity = math.log1p(n_picks)
        for place in range(count - 1, -1, -1):
            item = ~heap[0] & INDEX_MASK if heap[0] else 0
            replace_least(heap, place, heap[place])
            heap[place], items[row, place] = 0, item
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
        clear(tally, n_touched)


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
        n_touched, n_picks, _, _ = add_up(model, people, tally, user)
        while at < len(pairs) and users[pairs[at]] == user:
            item = np.int64(items[pairs[at]])
            rank = np.int64(model.ranks[item])
            match = _match(people.tags, item, tally.tag_counts, model.tag_shares, n_picks)
            score = _score(_evidence(tally.sums, rank), model.counts[rank], worth, match)
            result[pairs[at]] = math.log(score + LEAST_SCORE)
            at += 1
        clear(tally, n_touched)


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
def _score(evidence: Any, count: Any, pick_worth: Any, match: Any) -> Any:
    """Positive and rising: popularity and tags with no evidence, the evidence if it is large."""
    floor, half = (count + _HALF) * pick_worth * match, abs(evidence) * _HALF
    larger = half + math.sqrt(half * half + floor * floor)
    return larger if evidence >= 0 else floor * (floor / larger)


@kernel
def _ceiling(evidence: Any, count: Any, pick_worth: Any) -> Any:
    """No less than `_score`, whatever the match."""
    return (max(evidence, _ZERO) + (count + _HALF) * pick_worth) * _ROUNDING


@kernel
def _root(value: Any) -> Any:
    return math.copysign(math.sqrt(abs(value)), value)
