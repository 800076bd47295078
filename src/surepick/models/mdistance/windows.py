"""Kernels that average the ratings in one row whose profiles lie near a probe.

A row is a user's items or an item's users. It is dealt into narrow buckets by mean, which takes
linear time and makes a query's neighbours one window of it, found with no search. Where scanning
all the windows would be quadratic, the row is swept instead: see `sweeps`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from surepick.arrays import Floats, Indices
from surepick.data.rows import Rows
from surepick.kernels import kernel, vector_kernel
from surepick.models.mdistance.settings import DIRECT, FACTORED, NEGLIGIBLE, PREFIX, Rule
from surepick.models.mdistance.sweeps import sweep

_BUCKETS_PER_ENTRY = 2
_STRIDE = 32  # Scans are padded to a multiple of this, so that all of it is vector instructions.
_GLANCE = 4
# By method: how many entries are scanned in the time that a sweep spends on one entry or query.
_SWEEP_COSTS = {PREFIX: 8000.0, FACTORED: 8000.0, DIRECT: 800.0}

# The columns of `windows`. The first bucket ends at INNER_START and the last begins at INNER_STOP.
START, INNER_START, INNER_STOP, STOP, OWN = range(5)


class Dealt(NamedTuple):
    """One row in the order of its buckets. Padding follows: infinitely far, and rated 0."""

    profiles: Floats  # Attributes × entries.
    values: Floats
    places: Indices  # Where each entry of the row went.
    edges: Indices  # Where each bucket starts.
    density: float  # Buckets to one unit of the scale.


def average_neighbours(
    table: Rows,
    profiles: Floats,
    rows: Indices,
    probes: Floats,
    excluded: Indices,
    rule: Rule,
    answers: Floats,
) -> None:
    """Each query has a row, a probe and an id to ignore. With no neighbour, its probe's mean."""
    budget = math.inf if rule.quartiles else _SWEEP_COSTS[rule.method]  # A sweep needs a plane.
    for first, stop in _scan(table, profiles, rows, probes, excluded, rule, budget, answers):
        run, row = slice(first, stop), table.span(rows[first])
        own = table.positions(rows[run], excluded[run]) - row.start
        answers[run] = sweep(profiles[table.ids[row]], table.values[row], probes[run], own, rule)


@kernel
def _scan(
    table: Rows,
    profiles: Floats,
    rows: Indices,
    probes: Floats,
    excluded: Indices,
    rule: Rule,
    budget: float,
    answers: Floats,
) -> list[tuple[int, int]]:
    """Answer each run of queries on one row, but for the runs returned, which are over budget."""
    first, passed_over = 0, []
    while first < len(rows):
        stop = first + 1
        while stop < len(rows) and rows[stop] == rows[first]:
            stop += 1
        begin, end = table.starts[rows[first]], table.stops[rows[first]]
        ids, asked, found = table.ids[begin:end], probes[first:stop], answers[first:stop]
        dealt = _deal(ids, table.values[begin:end], profiles, rule.span)
        windows = _windows(dealt, ids, asked, excluded[first:stop], rule.reach)
        allowed = budget * (len(ids) + len(asked))
        if len(ids) * len(asked) > allowed and _scanned(windows, rule) > allowed:
            passed_over.append((first, stop))
        elif rule.method == PREFIX:
            _by_prefix_sums(dealt, windows, asked, rule, found)
        elif rule.method == FACTORED:
            _by_factored_weights(dealt, windows, asked, rule, found)
        else:
            _by_direct_weights(dealt, windows, asked, rule, found)
        first = stop
    return passed_over


@kernel
def _scanned(windows: Indices, rule: Rule) -> int:
    """How many entries a scan would look at. Equal means can make even one bucket long."""
    count = 0
    for window in windows:
        count += window[STOP] - window[START]
        if rule.method == PREFIX:
            count -= window[INNER_STOP] - window[INNER_START]
    return count


@kernel
def _bucket(mean: float, density: float, last: int) -> np.uint32:
    """Means beyond the scale fall in an empty bucket at each end."""
    place = mean * density + 1.5
    place = place if place > 0 else 0.0
    return np.uint32(place if place < last else last)


@kernel
def _deal(ids: Indices, values: Floats, profiles: Floats, span: float) -> Dealt:
    size = len(ids)
    density, last = _BUCKETS_PER_ENTRY * size / span, _BUCKETS_PER_ENTRY * size + 2
    edges, places = np.zeros(last + 2, np.int32), np.empty(size, np.int32)
    for entry in range(size):
        bucket = _bucket(profiles[np.uint32(ids[entry]), 0], density, last)
        places[entry] = bucket
        edges[bucket] += 1
    running = 0
    for edge in range(len(edges)):
        running += edges[edge]
        edges[edge] = running
    near, ratings = np.empty((profiles.shape[1], size + _STRIDE)), np.empty(size + _STRIDE)
    for padding in range(size, size + _STRIDE):
        near[0, padding], ratings[padding] = np.inf, 0.0
    for entry in range(size):
        bucket, described = np.uint32(places[entry]), np.uint32(ids[entry])
        place = np.uint32(edges[bucket] - 1)
        edges[bucket], places[entry], ratings[place] = place, place, values[entry]
        near[0, place], near[1, place] = profiles[described, 0], profiles[described, 1]
    for attribute in range(2, profiles.shape[1]):
        for entry in range(size):
            near[attribute, places[entry]] = profiles[ids[entry], attribute]
    return Dealt(near, ratings, places, edges, density)


@kernel
def _windows(
    dealt: Dealt, ids: Indices, probes: Floats, excluded: Indices, reach: float
) -> Indices:
    edges, size = dealt.edges, len(ids)
    windows = np.empty((len(probes), 5), np.int32)
    for query in range(len(probes)):
        lowest = _bucket(probes[query, 0] - reach, dealt.density, len(edges) - 2)
        highest = _bucket(probes[query, 0] + reach, dealt.density, len(edges) - 2)
        windows[query, START], windows[query, INNER_START] = edges[lowest], edges[lowest + 1]
        windows[query, INNER_STOP], windows[query, STOP] = edges[highest], edges[highest + 1]

        own = query  # Leave-one-out asks for a row's own entries in order.
        if own >= size or ids[own] != excluded[query]:
            own, left = 0, size
            while left > 1:
                half = left >> 1
                own += half * (ids[np.uint32(own + half)] <= excluded[query])
                left -= half
        present = own < size and ids[own] == excluded[query]
        windows[query, OWN] = dealt.places[own] if present else size
    return windows


@vector_kernel
def _by_prefix_sums(
    dealt: Dealt, windows: Indices, probes: Floats, rule: Rule, answers: Floats
) -> None:
    """Means alone, unweighted: only a window's two end buckets need a look."""
    means, values = dealt.profiles[0], dealt.values
    sums, running = np.empty(len(values)), 0.0
    for place in range(len(values)):
        sums[place] = running
        running += values[place]

    def below(limit: float, start: int, stop: int) -> tuple[float, float]:
        """The number and sum of all ratings under `limit`, which falls in the given bucket."""
        at = np.uint64(start)
        count, total = float(start), sums[at]
        while True:
            # Looking past the bucket is harmless, and cheaper than a branch on its length.
            for step in range(_GLANCE):
                under = 1.0 if means[at + np.uint64(step)] < limit else 0.0
                count, total = count + under, total + under * values[at + np.uint64(step)]
            at += np.uint64(_GLANCE)
            if at >= np.uint64(stop):
                return count, total

    for query in range(len(probes)):
        least, most = probes[query, 0] - rule.reach, probes[query, 0] + rule.reach
        n_before, before = below(least, windows[query, START], windows[query, INNER_START])
        n_through, through = below(most, windows[query, INNER_STOP], windows[query, STOP])
        own = np.uint32(windows[query, OWN])
        own_inside = 1.0 if least <= means[own] < most else 0.0
        count, total = (
            n_through - n_before - own_inside,
            through - before - own_inside * values[own],
        )
        answers[query] = total / count if count > 0 else probes[query, 0] + rule.low


@vector_kernel
def _by_factored_weights(
    dealt: Dealt, windows: Indices, probes: Floats, rule: Rule, answers: Floats
) -> None:
    """exp(−|a − b|) is the lesser of eᵃ·e⁻ᵇ and e⁻ᵃ·eᵇ, so the scan needs no `exp`.

    A weight falls with distance, so it also tells whether the distance is within reach.
    """
    values = dealt.values
    powers = np.zeros((4, len(values)))
    for place in range(len(dealt.places)):
        for attribute in range(2):
            power = math.exp(dealt.profiles[attribute, place] * rule.sharpness)
            powers[2 * attribute, place], powers[2 * attribute + 1, place] = power, 1 / power
    least = math.exp(-rule.reach * rule.sharpness)
    for query in range(len(probes)):
        mean_up = math.exp(probes[query, 0] * rule.sharpness)
        spread_up = math.exp(probes[query, 1] * rule.sharpness)
        mean_down, spread_down = 1 / mean_up, 1 / spread_up
        start, own = np.uint64(windows[query, START]), windows[query, OWN]
        length = (windows[query, STOP] - windows[query, START] + _STRIDE - 1) & -_STRIDE
        hidden, powers[0, own] = powers[0, own], 0.0
        mass = total = 0.0
        for step in range(length):
            at = start + np.uint64(step)
            above, below = powers[0, at] * mean_down, powers[1, at] * mean_up
            wider, narrower = powers[2, at] * spread_down, powers[3, at] * spread_up
            weight = (above if above < below else below) * (wider if wider < narrower else narrower)
            weight = (weight if rule.weighted else 1.0) if weight >= least else 0.0
            mass += weight
            total += weight * values[at]
        powers[0, own] = hidden
        answers[query] = total / mass if mass > 0 else probes[query, 0] + rule.low


@vector_kernel
def _by_direct_weights(
    dealt: Dealt, windows: Indices, probes: Floats, rule: Rule, answers: Floats
) -> None:
    """For any attributes and any σ."""
    room, edges, last = np.empty(len(dealt.values)), dealt.edges, len(dealt.edges) - 2
    near, fading = dealt.profiles, NEGLIGIBLE / rule.sharpness + 2 * rule.rounding
    for query in range(len(probes)):
        mean, reach = probes[query, 0], rule.reach
        if rule.weighted and fading < reach:
            # Nothing counts that is much farther than some neighbour, so find a close one.
            centre = edges[_bucket(mean, dealt.density, last)]
            for place in range(max(0, centre - _GLANCE), min(len(dealt.places), centre + _GLANCE)):
                distance = np.inf if place == windows[query, OWN] else 0.0
                for attribute in range(len(near)):
                    distance += abs(near[attribute, place] - probes[query, attribute])
                reach = min(reach, distance + fading)
        start = np.int64(edges[_bucket(mean - reach, dealt.density, last)])
        stop = np.int64(edges[_bucket(mean + reach, dealt.density, last) + 1])
        weights, values = room[: stop - start], dealt.values[start:stop]
        weigh(near, start, windows[query, OWN] - start, probes[query], rule, weights)
        mass = total = 0.0
        for place in range(len(weights)):
            mass += weights[place]
            total += weights[place] * values[place]
        answers[query] = total / mass if mass > 0 else mean + rule.low


@kernel
def weigh(
    profiles: Floats, start: np.int64, own: int, probe: Floats, rule: Rule, weights: Floats
) -> None:
    """The weights of `profiles[:, start:]`, but none for `own`.

    The nearest neighbour weighs 1, so that no σ is small enough to give 0/0.
    """
    for place in range(len(weights)):
        weights[place] = np.inf if place == own else 0.0
    for attribute in range(len(probe)):
        others, asked = profiles[attribute, start:], probe[attribute]
        for place in range(len(weights)):
            weights[place] += abs(others[place] - asked)
    if not rule.weighted:
        for place in range(len(weights)):
            weights[place] = weights[place] <= rule.reach
        return
    nearest = np.inf
    for distance in weights:
        nearest = distance if distance < nearest else nearest
    for place in range(len(weights)):
        excess = weights[place] - nearest
        exponent = excess * rule.sharpness if excess > rule.rounding else 0.0
        counts = weights[place] <= rule.reach and exponent < NEGLIGIBLE
        weights[place] = math.exp(-exponent) if counts else 0.0
