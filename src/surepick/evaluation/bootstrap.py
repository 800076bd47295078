"""Intervals from resampling users, since one person's ratings are not independent."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surepick.arrays import Array, Mask
from surepick.evaluation.metrics import Totals
from surepick.evaluation.sums import Sums

RESAMPLES = 1000
LEVEL = 0.95
FEWEST_USERS = 5
_WEIGHTS_AT_ONCE = 2**23


def resampled(models: Sequence[Sums], tested: Mask, seed: int) -> list[Totals]:
    """Each model's totals over the same resamples of the `tested` users, so that they pair up."""
    rng, count = np.random.default_rng(seed), int(tested.sum())
    if count < FEWEST_USERS:
        return [{} for _ in models]
    kept = [{name: each[tested] for name, each in sums.items()} for sums in models]
    totals = [
        {name: np.empty((RESAMPLES, *sums[name].shape[1:])) for name in sums} for sums in kept
    ]
    size = max(1, _WEIGHTS_AT_ONCE // count)
    for start in range(0, RESAMPLES, size):
        weights = np.empty((min(size, RESAMPLES - start), count))
        for row in weights:
            row[:] = np.bincount(rng.integers(count, size=count), minlength=count)
        for sums, out in zip(kept, totals, strict=True):
            for name, each in sums.items():
                out[name][start : start + size] = np.tensordot(weights, each, 1)
    return list(totals)


def interval(
    value: float | None, draws: Array, least: float = -np.inf, most: float = np.inf
) -> tuple[float, float] | tuple[None, None]:
    """The middle 95% of the draws, moved so that their median is `value`.

    Resampling adds noise, which inflates a calibration error; the move takes that out again.
    There is no interval where many resamples hold nobody whom the metric is about.
    """
    defined = draws[np.isfinite(draws)]
    if value is None or len(defined) < (1 + LEVEL) / 2 * RESAMPLES:
        return None, None
    low, median, high = np.quantile(defined, [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2])
    return max(least, value + float(low - median)), min(most, value + float(high - median))
