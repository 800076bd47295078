"""The settings of the M-distance family, and what they come to on a given scale."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from surepick.data.scale import Scale
from surepick.models.pairs import check_positive

# How a window of neighbours is averaged, fastest first: see `windows`.
PREFIX, FACTORED, DIRECT = range(3)
NEGLIGIBLE = 40  # A weight of exp(-40) beside one of 1 is lost in rounding.

_ROUNDING = 1e-12
# Beyond these, exp(sharpness × distance) overflows, or is too flat to tell distances apart.
_LEAST_EXPONENT, _MOST_EXPONENT = 0.01, 600


class Rule(NamedTuple):
    """Settings as the kernels take them."""

    low: float
    span: float
    alpha: float
    quartiles: float
    reach: float  # δ, and enough more that rounding cannot push an equal distance out.
    rounding: float
    weighted: bool
    sharpness: float  # 1/σ²
    method: int


@dataclass(frozen=True)
class Settings:
    """None gives δ = 0.3 (weighted: 0.5), α = 0.1 and σ = 0.5 on a scale of 1 to 5.

    On any other scale it gives the same neighbours and weights as the ratings would get there.
    """

    weighted: bool
    delta: float | None
    alpha: float | None
    sigma: float | None
    quartiles: float

    def __post_init__(self) -> None:
        check_positive(or_zero=True, delta=self.delta, alpha=self.alpha, quartiles=self.quartiles)
        check_positive(sigma=self.sigma)

    def rule(self, scale: Scale) -> Rule:
        span = float(scale.span or 1)
        usual = rescaled(scale, delta=0.5 if self.weighted else 0.3, alpha=0.1, sigma=0.5)
        delta = usual["delta"] if self.delta is None else self.delta
        alpha = usual["alpha"] if self.alpha is None else self.alpha
        sigma = usual["sigma"] if self.sigma is None else self.sigma

        farthest = span * (1 + self.quartiles) + alpha * span**2 / 2
        rounding = _ROUNDING * (farthest + abs(scale.low))
        sharpness = min(1 / sigma / sigma, 1e300) if self.weighted else 1 / farthest
        if self.quartiles or not _LEAST_EXPONENT <= farthest * sharpness <= _MOST_EXPONENT:
            method = DIRECT
        else:
            method = FACTORED if self.weighted or alpha else PREFIX
        reach = min(delta, farthest) + rounding
        lengths = map(float, (scale.low, span, alpha, self.quartiles, reach, rounding))
        return Rule._make((*lengths, self.weighted, sharpness, method))

    def grid(self, scale: Scale) -> dict[str, list[float]]:
        tried = {"delta": [0.3, 0.5, 1.0] if self.weighted else [0.1, 0.2, 0.3, 0.4, 0.6, 1.0]}
        if self.alpha != 0:
            tried["alpha"] = [0.03, 0.1, 0.3]
        if self.weighted:
            tried["sigma"] = [0.3, 0.4, 0.5, 0.7]
        return {
            name: [float(f"{rescaled(scale, **{name: value})[name]:.3g}") for value in values]
            for name, values in tried.items()
        }


def rescaled(scale: Scale, **settings: float) -> dict[str, float]:
    """Settings meant for ratings of 1 to 5, in the units of `scale`."""
    stretch = (scale.span or 1) / 4
    factors = {"delta": stretch, "alpha": 1 / stretch, "sigma": math.sqrt(stretch), "quartiles": 1}
    return {name: value * factors[name] for name, value in settings.items()}
