"""What is believed of a user or an item before reading their ratings."""

import math
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Offsets, Singles
from surepick.data.rows import Rows
from surepick.kernels import kernel, unchecked
from surepick.models.factor.features import Links, over_rows
from surepick.models.factor.side import Side
from surepick.models.factor.solve import solve_rows


class Units(NamedTuple):
    """A rating is `centre + unit × (prediction + error)`, and `noise` is the error's variance."""

    centre: float
    unit: float
    noise: float


class Prior(NamedTuple):
    """A row's prior mean is linear in its activity and in the vectors of its links.

    The first link is whom or what the row meets, and any other is its tags.
    """

    activity_range: Floats  # Of log(1 + ratings) in training. Nothing is known beyond it.
    trend: Singles  # The intercept, and the slope on activity.
    typical: Singles  # The mean over the rows, tags apart.
    variances: Singles  # Around the mean, of the bias and each factor.
    penalties: Singles  # On the regression, kept for a warm start.

    def means(self, rows: Rows, links: list[Links], patience: float = 0) -> Singles:
        """A short history may be the start of a long one: at `patience` entries it counts half."""
        means = links[0].pooled()
        _add_trend(means, self, rows.counts, links[0].counts, float(patience))
        for link in links[1:]:
            means += link.pooled()
        return means


@kernel
def activity(counts: Offsets, known: Floats) -> Singles:
    centred = np.empty(len(counts), np.float32)
    for row in range(len(counts)):
        held = min(max(math.log1p(counts[row]), known[0]), known[1])
        centred[row] = held - (known[0] + known[1]) / 2
    return centred


@kernel
def _add_trend(
    means: Singles, prior: Prior, counts: Offsets, entries: Offsets, patience: float
) -> None:
    """Then draw each row towards the typical one, the more so the fewer its `entries`."""
    activities = activity(counts, prior.activity_range)
    for row in range(len(means)):
        trust = entries[row] / (entries[row] + patience) if patience else 1.0
        for at in range(means.shape[1]):
            own = means[row, at] + prior.trend[0, at] + activities[row] * prior.trend[1, at]
            means[row, at] = prior.typical[at] + trust * (own - prior.typical[at])


def solve(
    own: Side, rows: Rows, other: Side, means: Singles, variances: Singles, units: Units
) -> Array:
    """Write the posterior and the weights of `rows` into `own`, and return their misfits.

    A noisy row counts for less on the other side. Its own prior is taken to be as much wider as
    its noise, so its own weight cancels.
    """
    misfits = np.empty(rows.n_rows, np.float32)

    def work(start: int, stop: int) -> None:
        unchecked(solve_rows)(rows, start, stop, other, *units, means, variances, own, misfits)

    over_rows(work, rows)
    return misfits
