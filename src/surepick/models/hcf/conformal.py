"""The paper's p-value: the share of a user's scores, the new one included, that are no smaller."""

from __future__ import annotations

import numpy as np

from surepick.arrays import Floats, Indices, Offsets

_SCORE_BITS = 32
ANY_SCORE = (1 << _SCORE_BITS) - 1


class Bags:
    """A bag of non-conformity scores per row. Scores are whole numbers from 0 to `ANY_SCORE`."""

    def __init__(self, rows: Indices, scores: Offsets, n_rows: int) -> None:
        self._keys = np.sort(_keys(rows, scores))
        self._sizes = np.bincount(rows, minlength=n_rows)
        self._stops = self._sizes.cumsum()

    def p_values(self, rows: Indices, scores: Offsets) -> Floats:
        no_smaller = self._stops[rows] - self._keys.searchsorted(_keys(rows, scores))
        p_values: Floats = (1 + no_smaller) / (self._sizes[rows] + 1)
        return p_values

    def limits(self, epsilon: float) -> Offsets:
        """Per row, the largest score whose p-value is above `epsilon`, which is below 1."""
        with_new = self._sizes + 1
        needed = (epsilon * with_new).astype(np.int64)
        # Where the product rounded across a whole number, agree with `p_values`.
        needed -= needed / with_new > epsilon
        needed += (1 + needed) / with_new <= epsilon
        limits = np.full(len(needed), ANY_SCORE)
        bounded = needed > 0
        limits[bounded] = self._keys[(self._stops - needed)[bounded]] & ANY_SCORE
        return limits


def _keys(rows: Indices, scores: Offsets) -> Offsets:
    """Ordered by row and then score, so that one sort serves every bag."""
    return rows.astype(np.int64) << _SCORE_BITS | scores
