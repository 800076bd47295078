"""Many queries on one very long row, in n log n time.

In the plane of mean and variance, a probe's neighbours fill a diamond: four triangles, alike but
for reflection. In the upper right one a point is as far away as its *height*, x + y, exceeds the
probe's, so sums of weights can be shared between probes. That triangle is

    (right and above) − (right and too far) + (below and too far),

and each part has two conditions: a sweep meets one, and a segment tree the other. Whatever is
subtracted is too far, and so weighs less than any neighbour: no σ makes the difference imprecise.
"""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from surepick.arrays import Floats, Offsets, taken
from surepick.kernels import kernel
from surepick.models.mdistance.settings import NEGLIGIBLE, Rule

# A sum of ratings. Its weights are relative to the nearest, so that they never overflow.
_Sum: TypeAlias = tuple[float, float, float]
_NEAREST, _MASS, _TOTAL = range(3)
_EMPTY: _Sum = (math.inf, 0.0, 0.0)
_CHILDREN = 4  # Of a node in the tree.


class _Condition(NamedTuple):
    """Query `q` takes the points `order[firsts[q]:]`."""

    order: Offsets
    firsts: Offsets


class _Points(NamedTuple):
    leaves: Offsets
    heights: Floats
    signs: Floats
    values: Floats


class _Queries(NamedTuple):
    first_points: Offsets
    first_leaves: Offsets
    own_leaves: Offsets
    bases: Floats  # Their own heights.


def sweep(points: Floats, values: Floats, probes: Floats, own: Offsets, rule: Rule) -> Floats:
    """Each probe's average of `values` within reach, without the point `own` (negative: none)."""
    found = np.tile(_EMPTY, (len(probes), 1))
    (left, right), (below, above) = (_sides(points[:, axis], probes[:, axis]) for axis in (0, 1))
    for (x_sign, beside), (y_sign, beyond, behind) in product(
        [(1, right), (-1, left)], [(1, above, below), (-1, below, above)]
    ):
        heights, bases = (x_sign * each[:, 0] + y_sign * each[:, 1] for each in (points, probes))
        _, too_far = _sides(heights, bases + rule.reach)
        parts = (1.0, beside, beyond), (-1.0, beside, too_far), (1.0, behind, too_far)
        for sign, swept, ranged in parts:
            leaves = np.empty(len(points), np.int64)
            leaves[ranged.order] = np.arange(len(points))
            own_leaves = np.where(own < 0, -1, leaves.take(own, mode="clip"))
            turns, tree = np.argsort(-swept.firsts), np.tile(_EMPTY, (2 * len(points), 1))
            _add_part(
                taken(_Points(leaves, heights, np.full(len(points), sign), values), swept.order),
                taken(_Queries(swept.firsts, ranged.firsts, own_leaves, bases), turns),
                turns,
                rule,
                tree,
                found,
            )
    some = found[:, _MASS] > 0.5  # The nearest neighbour weighs 1. With none, everything cancels.
    answers = probes[:, 0] + rule.low
    answers[some] = found[some, _TOTAL] / found[some, _MASS]
    return answers


def _sides(keys: Floats, limits: Floats) -> tuple[_Condition, _Condition]:
    """The keys under each limit, and the others."""
    order = np.argsort(keys)
    under = keys[order].searchsorted(limits)
    return _Condition(order[::-1].copy(), len(keys) - under), _Condition(order, under)


@kernel
def _joined(one: _Sum, other: _Sum, rule: Rule) -> _Sum:
    near, far = (one, other) if one[_NEAREST] <= other[_NEAREST] else (other, one)
    gap = far[_NEAREST] - near[_NEAREST]
    exponent = gap * rule.sharpness if rule.weighted and gap > rule.rounding else 0.0
    fade = 1.0 if exponent == 0 else math.exp(-exponent) if exponent < NEGLIGIBLE else 0.0
    return near[_NEAREST], near[_MASS] + fade * far[_MASS], near[_TOTAL] + fade * far[_TOTAL]


@kernel
def _add_part(
    points: _Points, queries: _Queries, turns: Offsets, rule: Rule, tree: Floats, found: Floats
) -> None:
    """Points enter the tree from the last, and each query in turn adds up a range of its leaves."""
    leaves, heights, signs, values = points
    first_points, first_leaves, own_leaves, bases = queries
    size = waiting = len(leaves)

    def at(node: int) -> _Sum:
        return tree[node, _NEAREST], tree[node, _MASS], tree[node, _TOTAL]

    for query, turn in enumerate(turns):
        while waiting > first_points[query]:
            waiting -= 1
            node, sign = size + leaves[waiting], signs[waiting]
            new = heights[waiting], sign, sign * values[waiting]
            while node:
                tree[node, 0], tree[node, 1], tree[node, 2] = _joined(at(node), new, rule)
                node //= _CHILDREN
        first, part = size + first_leaves[query], _EMPTY
        skipped = max(first - 1, size + own_leaves[query])
        for start, stop in ((first, skipped), (skipped + 1, 2 * size)):
            while start < stop:
                while start % _CHILDREN and start < stop:
                    part, start = _joined(part, at(start), rule), start + 1
                while stop % _CHILDREN and start < stop:
                    part, stop = _joined(part, at(stop - 1), rule), stop - 1
                start, stop = start // _CHILDREN, stop // _CHILDREN
        part = part[_NEAREST] - bases[query], part[_MASS], part[_TOTAL]
        before = found[turn, _NEAREST], found[turn, _MASS], found[turn, _TOTAL]
        found[turn, 0], found[turn, 1], found[turn, 2] = _joined(before, part, rule)
