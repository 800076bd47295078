"""The range and steps of the ratings."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import polars as pl

from surepick.arrays import Floats
from surepick.messages import SurepickError

MOST_STEPS = 101  # A finer scale is continuous.
_DECIMALS = 6


@dataclass(frozen=True)
class Scale:
    """`step` is None on a continuous scale. A rating of `like` or more counts as liking."""

    low: float
    high: float
    step: float | None
    like: float

    @classmethod
    def of(cls, values: Floats, stated: tuple[float, ...] | None = None) -> Scale:
        """The scale that `values` use. `stated` is (low, high) or (low, high, step)."""
        distinct = pl.Series(values).unique().sort().to_numpy()
        if stated is None:
            low, high = (distinct[0], distinct[-1]) if len(distinct) else (1.0, 1.0)
        elif len(stated) in (2, 3) and _is_range(*stated):
            low, high = stated[:2]
        else:
            raise SurepickError(
                f"The scale {stated} is not valid. Give its low and high ends, such as 1,5, "
                "and optionally a step that divides the range, such as 1,5,0.5."
            )
        low, high = float(low), float(high)
        step = stated[2] if stated and len(stated) == 3 else _step(np.r_[low, distinct, high])
        if stated and len(stated) == 2 and len(distinct) < 3 and step and step.is_integer():
            step = 1.0  # Too few ratings to show that some whole numbers go unused.
        if step and (high - low) / step >= MOST_STEPS:
            step = None
        like = low + 0.75 * (high - low)
        if step:
            like = low + step * math.ceil((like - low) / step - 1e-9)
        scale = cls(low, high, step, min(round(like, 9), high))
        scale.check(distinct)
        return scale

    @property
    def span(self) -> float:
        """Zero when the ratings are all equal or absent: then they are only a viewing history."""
        return self.high - self.low

    @property
    def steps(self) -> Floats:
        """Every possible rating; empty on a continuous scale."""
        if self.step is None:
            return np.empty(0)
        steps = np.linspace(self.low, self.high, round(self.span / self.step) + 1)
        return np.concatenate([[self.low], steps[1:-1].round(9), [self.high]])

    def refined(self, values: Floats) -> Scale:
        """With finer steps, if some of `values` fall between these."""
        if self.step is None:
            return self
        step = _step(np.union1d(self.steps, pl.Series(values).unique().to_numpy()))
        return self if step and math.isclose(step, self.step) else replace(self, step=step)

    def liking(self, like: float | None) -> Scale:
        if like is None:
            return self
        if not isinstance(like, Real) or not self.low < like <= self.high:
            raise SurepickError(
                f"like={like!r} would not tell ratings apart. "
                f"Choose a number above {self.low:g} and at most {self.high:g}."
            )
        return replace(self, like=float(like))

    def check(self, values: Floats) -> None:
        outside = values[(values < self.low) | (values > self.high)]
        if len(outside):
            raise SurepickError(
                f"The rating {outside[0]:g} is outside the scale {self.low:g} to {self.high:g}. "
                "Correct it, or fit with a wider scale (scale= in Python, --scale in the command)."
            )


def _is_range(low: float, high: float, step: float | None = None) -> bool:
    if not (math.isfinite(low) and math.isfinite(high) and low < high):
        return False
    if step is None:
        return True
    return step > 0 and math.isclose((high - low) / step, round((high - low) / step))


def _step(ascending: Floats) -> float | None:
    """The coarsest even spacing that holds every value."""
    span = ascending[-1] - ascending[0]
    if span == 0 or len(ascending) > MOST_STEPS + 2:
        return None
    shares = (ascending - ascending[0]) / span
    for gaps in range(1, MOST_STEPS):
        if np.allclose(shares * gaps, np.round(shares * gaps), rtol=0, atol=10.0**-_DECIMALS):
            return float(span / gaps)
    return None
