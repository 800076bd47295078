"""The outcomes that a distribution is over: the scale's steps, or slices of a continuous scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surepick.arrays import Array, Floats, Indices
from surepick.data.scale import Scale

_SLICES = 40


@dataclass(frozen=True, eq=False)
class Bins:
    lows: Floats
    highs: Floats  # Equal to `lows` on a scale of steps.
    cuts: Floats  # A value belongs to the bin after every cut that it reaches.
    first_liked: int

    @classmethod
    def of(cls, scale: Scale) -> Bins:
        if scale.step is not None:
            steps = scale.steps
            liked = int(np.searchsorted(steps, scale.like - 1e-6 * scale.step))
            return cls(steps, steps, (steps[1:] + steps[:-1]) / 2, liked)
        # `like` is an edge, so that the chance of liking is a sum of whole bins.
        below = int(np.clip(round(_SLICES * (scale.like - scale.low) / scale.span), 1, _SLICES - 1))
        edges = np.r_[
            np.linspace(scale.low, scale.like, below, endpoint=False),
            np.linspace(scale.like, scale.high, _SLICES - below + 1),
        ]
        return cls(edges[:-1], edges[1:], edges[1:-1], below)

    def __len__(self) -> int:
        return len(self.lows)

    @property
    def centres(self) -> Floats:
        return (self.lows + self.highs) / 2

    def index(self, values: Floats) -> Indices:
        return np.searchsorted(self.cuts, values, side="right").astype(np.int32)

    def mean(self, probabilities: Array) -> Floats:
        means: Floats = (probabilities * self.centres).sum(axis=1)
        return means

    def median(self, probabilities: Array) -> Floats:
        below = np.cumsum(probabilities, axis=1, dtype=np.float64)
        at = (below < 0.5).sum(axis=1)
        rows = np.arange(len(at))
        excess = (below[rows, at] - 0.5) / probabilities[rows, at]
        medians: Floats = self.highs[at] - excess * (self.highs[at] - self.lows[at])
        return medians
