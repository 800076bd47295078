"""The `blend` model."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from surepick.arrays import Array, Floats, Indices, Singles
from surepick.data.interactions import Change, Interactions
from surepick.models.blend.mixer import Mixer, mix_rows
from surepick.models.blend.signals import NAMES, add_timed_signals, timeless_signals
from surepick.models.factor import Factor
from surepick.models.protocol import BuiltIn, Explanation, State

_BLOCK = 16_384  # Pairs whose signals stay in the cache.


class Blend(BuiltIn):
    """`factor`, corrected by the user's other ratings at the time and by how sure the factors are."""

    name = "blend"

    def __init__(self, rank: int | None = None, sweeps: int | None = None) -> None:
        self.factor = Factor(rank, sweeps)
        self.mixer = Mixer.neutral(len(NAMES))

    def fit(self, data: Interactions) -> Self:
        self.factor = copy(self.factor).fit(data)
        self.mixer = Mixer.neutral(len(NAMES))
        return self

    def refit(self, data: Interactions) -> Self:
        return self._with(self.factor.refit(data))

    def fold_in(self, people: Interactions) -> Self:
        return self._with(self.factor.fold_in(people))

    def updated(self, data: Interactions, change: Change) -> Self:
        return self._with(self.factor.updated(data, change))

    def predict(self, users: Indices, items: Indices) -> Floats:
        if len(users) <= _BLOCK:
            return self.mix(self._timeless(users, items))
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(users), _BLOCK))
        return np.concatenate([self.predict(users[block], items[block]) for block in blocks])

    def signals(self, users: Indices, items: Indices, times: Floats) -> Array:
        signals, data = self._timeless(users, items), self.factor.data
        if data.has_times and np.isfinite(times).any():
            learned, units = self.factor.learned, (*self._conversion(), *self._scale())
            sides = (learned.users, learned.items)
            times = np.require(times, np.float64, ["C", "W"])
            add_timed_signals(sides, data.by_user, units, users, times, signals)
        return signals

    def learn_mix(self, signals: Array, truth: Floats) -> None:
        middle, quarter = self._scale()
        self.mixer = Mixer.learned(np.asarray(signals, np.float32), (truth - middle) / quarter)

    def mix(self, signals: Array) -> Floats:
        scale, out = self.factor.data.scale, np.empty(len(signals))
        signals = np.ascontiguousarray(signals, np.float32)
        mix_rows(self.mixer, signals, scale.low + scale.span / 2, scale.span / 4, out)
        return out

    def explain(self, user: int, item: int) -> Explanation:
        """The factors' effects. The mix's small correction joins the baseline."""
        parts = self.factor.explain(user, item)
        pair = np.array([user], np.int32), np.array([item], np.int32)
        correction = float((self.predict(*pair) - self.factor.predict(*pair))[0])
        return parts._replace(baseline=parts.baseline + correction)

    def state(self) -> State:
        return {"factor": self.factor.state(), "mixer": self.mixer._asdict()}

    def restore(self, state: State, data: Interactions) -> None:
        self.factor.restore(state["factor"], data)
        self.mixer = Mixer(**state["mixer"])

    def grid(self, data: Interactions) -> Mapping[str, list[Any]]:
        return self.factor.grid(data)

    def _with(self, factor: Factor) -> Self:
        model = copy(self)
        model.factor = factor
        return model

    def _timeless(self, users: Indices, items: Indices) -> Singles:
        learned, signals = self.factor.learned, np.empty((len(users), len(NAMES)), np.float32)
        timeless_signals(learned.users, learned.items, *self._conversion(), users, items, signals)
        return signals

    def _scale(self) -> tuple[float, float]:
        """Its middle and a quarter of its span, which models of different rows agree on."""
        scale = self.factor.data.scale
        return scale.low + scale.span / 2, scale.span / 4 or 1.0

    def _conversion(self) -> tuple[float, float]:
        (middle, quarter), units = self._scale(), self.factor.learned.units
        return (units.centre - middle) / quarter, units.unit / quarter
