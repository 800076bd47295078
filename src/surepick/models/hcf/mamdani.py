"""Mamdani inference: fuzzify, fire the rules, accumulate by maximum, take the centre of gravity."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from surepick.arrays import Floats

OPERATORS: Mapping[str, Callable[[Floats, Floats], Floats]] = {
    "MIN": np.minimum,
    "PROD": np.multiply,
    "MAX": np.maximum,
    "ASUM": lambda left, right: left + right - left * right,
}
_CELLS = 2048  # Of an output's range, for its centre of gravity.
_AT_ONCE = 64  # Output shapes held in memory.


@dataclass(frozen=True)
class Polyline:
    """Straight between its points and level beyond them. A vertical edge has its top's degree."""

    corners: tuple[float, ...]
    degrees: tuple[float, ...]

    @property
    def level_from(self) -> float:
        return self.corners[-1]

    def __call__(self, values: Floats) -> Floats:
        corners, which = np.unique(self.corners, return_inverse=True)
        tops = np.zeros(len(corners))
        np.maximum.at(tops, which, self.degrees)
        nearest = np.minimum(np.searchsorted(corners, values), len(corners) - 1)
        between = np.interp(values, self.corners, self.degrees)
        return np.where(corners[nearest] == values, tops[nearest], between)


@dataclass(frozen=True)
class Gaussian:
    mean: float
    deviation: float

    @property
    def corners(self) -> tuple[float, ...]:
        return tuple(self.mean + steps * self.deviation for steps in range(-4, 5))

    @property
    def level_from(self) -> float:
        return self.mean + 40 * self.deviation  # Where a double underflows to zero.

    def __call__(self, values: Floats) -> Floats:
        return np.exp(-0.5 * ((values - self.mean) / self.deviation) ** 2)


Term: TypeAlias = Polyline | Gaussian


@dataclass(frozen=True)
class Variable:
    terms: Mapping[str, Term]
    limits: tuple[float, float] | None = None
    default: float = math.nan  # An output's value when no rule fires.

    @property
    def corners(self) -> Floats:
        return np.concatenate([term.corners for term in self.terms.values()])

    @property
    def extent(self) -> tuple[float, float]:
        return self.limits or (float(self.corners.min()), float(self.corners.max()))

    @property
    def level_from(self) -> float:
        """No degree changes above this value."""
        return max(term.level_from for term in self.terms.values())

    def degree(self, term: str, values: Floats) -> Floats:
        return self.terms[term](np.clip(values, *self.limits) if self.limits else values)

    def quadrature(self) -> tuple[Floats, Floats]:
        """Points and weights for integrating over the extent.

        Cells end at every corner, so no narrow term is missed, and each has the two Gauss-Legendre
        points, which are exact for the area and moment of a straight edge.
        """
        corners = np.unique(np.clip(np.r_[self.corners, self.extent], *self.extent))
        steps = np.linspace(0, 1, max(1, _CELLS // len(corners)), endpoint=False)
        edges = np.append(corners[:-1, None] + np.diff(corners)[:, None] * steps, corners[-1])
        halves = np.diff(edges) / 2
        middles, offsets = edges[:-1] + halves, halves / math.sqrt(3)
        return np.r_[middles - offsets, middles + offsets], np.r_[halves, halves]


class Clause(NamedTuple):
    variable: str
    term: str


class Compound(NamedTuple):
    connective: str  # AND, OR or NOT.
    parts: tuple[Condition, ...]
    depth: int


Condition: TypeAlias = Clause | Compound


class Rule(NamedTuple):
    condition: Condition
    conclusion: Clause
    weight: float
    methods: Mapping[str, str]  # The name of the operator for each of AND, OR and ACT.


@dataclass(frozen=True)
class System:
    """Names are in lower case."""

    inputs: Mapping[str, Variable]
    outputs: Mapping[str, Variable]
    rules: tuple[Rule, ...]

    def infer(self, output: str, values: Mapping[str, Floats]) -> Floats:
        """The crisp `output` for each position in the inputs' equally long `values`."""
        variable = self.outputs[output]
        strongest: dict[tuple[str, str], Floats] = {}
        for rule in self.rules:
            if rule.conclusion.variable == output:
                strength = rule.weight * self._truth(rule.condition, rule.methods, values)
                key = (rule.conclusion.term, rule.methods["ACT"])
                strongest[key] = np.maximum(strongest.get(key, 0), strength)
        if not strongest:
            return np.full(len(next(iter(values.values()))), variable.default)
        strengths = np.column_stack(list(strongest.values()))
        distinct, which = np.unique(strengths, axis=0, return_inverse=True)
        return _centres(variable, list(strongest), distinct)[which]

    def _truth(
        self, condition: Condition, methods: Mapping[str, str], values: Mapping[str, Floats]
    ) -> Floats:
        if isinstance(condition, Clause):
            variable, term = condition
            return self.inputs[variable].degree(term, values[variable])
        parts = (self._truth(part, methods, values) for part in condition.parts)
        if condition.connective == "NOT":
            return 1 - next(parts)
        return reduce(OPERATORS[methods[condition.connective]], parts)


def _centres(output: Variable, fired: list[tuple[str, str]], strengths: Floats) -> Floats:
    """A centre of gravity per row of `strengths`, whose columns are `fired`'s (term, ACT)."""
    points, weights = output.quadrature()
    centres = np.full(len(strengths), output.default)
    for start in range(0, len(strengths), _AT_ONCE):
        block = slice(start, start + _AT_ONCE)
        shapes = np.zeros((len(strengths[block]), len(points)))
        for (term, activation), strength in zip(fired, strengths[block].T, strict=True):
            active = OPERATORS[activation](strength[:, None], output.terms[term](points))
            np.maximum(shapes, active, out=shapes)
        areas = shapes @ weights
        np.divide(shapes @ (weights * points), areas, out=centres[block], where=areas > 0)
    return centres
