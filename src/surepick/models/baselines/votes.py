"""Kernels for Slope One and item-based kNN.

The *target* is the item asked for and a *voter* is an item that the user rated. Both methods need
at most six sums over the people who rated the two, and leave-one-out takes one person out of them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from surepick.arrays import Floats, Indices, Offsets
from surepick.data.rows import Rows
from surepick.kernels import kernel, vector_kernel

SLOPE_ONE, COSINE, PEARSON = range(3)
COUNT, VOTER, TARGET, PRODUCT, VOTER_SQUARED, TARGET_SQUARED = range(6)

_GRAIN = 2.0**30  # Similarities closer than one part in this many tie, and the earlier item wins.
_LAST_PLACE = 2**31 - 1


class Ballot(NamedTuple):
    method: int
    k: int
    min_support: int
    origin: float  # Subtracted from ratings before they are summed, to keep their precision.
    rounding: float  # A mean square below this is zero.


class Tables(NamedTuple):
    """`by_user` and `histories` name an item by its place in `voters`."""

    by_item: Rows
    by_user: Rows
    histories: Rows
    voters: Indices


@kernel
def vote(
    tables: Tables,
    ballot: Ballot,
    items: Indices,
    askers: Indices,
    withheld: Floats,
    answers: Floats,
) -> tuple[Floats, Floats]:
    """Answer each query, without its own rating if `withheld` gives it; NaN if nothing is known.

    Returns the weights and opinions behind the last answer.
    """
    histories, n_voters = tables.histories, len(tables.voters)
    sums, met = np.zeros((n_voters, 6)), np.empty(n_voters + 1, np.int32)
    # Each voter's weight, and what it adds to the user's rating to form an opinion.
    terms = np.zeros((n_voters, 2))
    weights, opinions, keys = np.empty(n_voters), np.empty(n_voters), np.empty(n_voters, np.int64)
    n_met = size = 0
    item_total, n_raters = 0.0, 0
    for query in range(len(items)):
        item = items[query]
        if query == 0 or item != items[query - 1]:
            for voter in met[:n_met]:
                terms[voter, 0] = 0.0
                for column in range(6):
                    sums[voter, column] = 0.0
            n_met, item_total = _gather(tables, item, ballot, sums, met)
            n_raters = tables.by_item.stops[item] - tables.by_item.starts[item]
            for voter in met[:n_met]:
                if tables.voters[voter] == item:
                    sums[voter, COUNT] = 0.0
                terms[voter, 0], terms[voter, 1] = _terms(
                    sums, np.uint32(voter), 0.0, 0.0, 0.0, ballot
                )

        start, stop = histories.starts[askers[query]], histories.stops[askers[query]]
        voters, ratings, size = (
            histories.ids[start:stop],
            histories.values[start:stop],
            stop - start,
        )
        for place in range(size):
            voter = np.uint32(voters[place])
            if len(withheld):
                own, other = withheld[query] - ballot.origin, ratings[place] - ballot.origin
                weight, shift = _terms(sums, voter, 1.0, own, other, ballot)
            else:
                weight, shift = terms[voter, 0], terms[voter, 1]
            weights[place], opinions[place] = weight, ratings[place] + shift
        if ballot.method != SLOPE_ONE and size > ballot.k:
            _keep_largest(weights[:size], ballot.k, keys)

        answers[query] = _weighted_mean(weights[:size], opinions)
        if math.isnan(answers[query]):
            absent, own = (1, withheld[query]) if len(withheld) else (0, 0.0)
            total, count = (_sum(ratings), size) if size > absent else (item_total, n_raters)
            answers[query] = (total - own) / (count - absent) if count > absent else np.nan
    return weights[:size], opinions[:size]


@kernel
def _gather(
    tables: Tables, item: int, ballot: Ballot, sums: Floats, met: Indices
) -> tuple[int, float]:
    """Fill `sums`, and list the voters `met`. Returns their number and the item's total rating."""
    by_item, by_user, origin = tables.by_item, tables.by_user, ballot.origin
    n_met, total = 0, 0.0
    for at in range(by_item.starts[item], by_item.stops[item]):
        user, target = by_item.ids[at], by_item.values[at] - origin
        total += by_item.values[at]
        for entry in range(np.uint64(by_user.starts[user]), np.uint64(by_user.stops[user])):
            voter, rating = np.uint32(by_user.ids[entry]), by_user.values[entry] - origin
            if sums[voter, COUNT] == 0:
                met[n_met] = voter
                n_met += 1
            sums[voter, COUNT] += 1
            if ballot.method != COSINE:
                sums[voter, VOTER] += rating
                sums[voter, TARGET] += target
            if ballot.method != SLOPE_ONE:
                sums[voter, PRODUCT] += rating * target
                sums[voter, VOTER_SQUARED] += rating * rating
                sums[voter, TARGET_SQUARED] += target * target
    return n_met, total


@kernel
def _terms(
    sums: Floats, voter: np.uint32, absent: float, target: float, rating: float, ballot: Ballot
) -> tuple[float, float]:
    """A voter's weight and shift, without `absent` people who gave these two ratings."""
    count = sums[voter, COUNT] - absent
    voter_sum, target_sum = sums[voter, VOTER] - rating, sums[voter, TARGET] - target
    product = sums[voter, PRODUCT] - rating * target
    voter_squares = sums[voter, VOTER_SQUARED] - rating * rating
    target_squares = sums[voter, TARGET_SQUARED] - target * target
    if count < ballot.min_support:
        return 0.0, 0.0
    if ballot.method == SLOPE_ONE:
        return count, (target_sum - voter_sum) / count
    if ballot.method == PEARSON:
        product -= voter_sum * target_sum / count
        voter_squares -= voter_sum * voter_sum / count
        target_squares -= target_sum * target_sum / count
    if min(voter_squares, target_squares) <= ballot.rounding * count:
        return 0.0, 0.0
    similarity = product / math.sqrt(voter_squares * target_squares)
    return similarity * (similarity * _GRAIN >= 0.5), 0.0


@kernel
def _keep_largest(weights: Floats, k: int, keys: Offsets) -> None:
    """Zero all but `k` weights, by a quickselect with no branch in its loop."""
    for place in range(len(weights)):
        keys[place] = int(weights[place] * _GRAIN + 0.5) << 31 | _LAST_PLACE - place
    low, high = 0, len(weights)
    while low < k < high:
        middle = (low + high) >> 1
        pivot, keys[middle] = keys[middle], keys[high - 1]
        larger = low
        for at in range(low, high - 1):
            key = keys[np.uint64(at)]
            keys[np.uint64(at)], keys[np.uint64(larger)] = keys[np.uint64(larger)], key
            larger += key > pivot
        keys[high - 1], keys[larger] = keys[larger], pivot
        low, high = (larger + 1, high) if larger < k else (low, larger)
    for key in keys[k : len(weights)]:
        weights[np.uint64(_LAST_PLACE - (key & _LAST_PLACE))] = 0.0


@vector_kernel
def _weighted_mean(weights: Floats, opinions: Floats) -> float:
    mass = total = 0.0
    for place in range(len(weights)):
        mass += weights[place]
        total += weights[place] * opinions[place]
    return total / mass if mass > 0 else np.nan


@kernel
def _sum(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total
