"""The `blend` model."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from surepick.arrays import Array, Floats, Indices, Singles, for_kernel, one
from surepick.data.interactions import Change, Interactions
from surepick.kernels import in_blocks, unchecked
from surepick.models.blend.mixer import Mixer, mix_rows
from surepick.models.blend.signals import NAMES, SIMILAR, Gauge, Source
from surepick.models.blend.similar import MOST_COMPARED, untimed_signals, whitening
from surepick.models.blend.sitting import sitting_signals
from surepick.models.factor import Factor
from surepick.models.protocol import BuiltIn, Explanation, State

_BLOCK = 8192  # Pairs that are worth a thread.
_NO_PARTS = np.empty(0, np.float32)
_BATCH = 1 << 20  # Pairs whose signals `predict` holds at once.


class Blend(BuiltIn):
    """`factor`, corrected by the user's residuals on similar items and at nearby times."""

    name = "blend"
    source: Source

    def __init__(self, rank: int | None = None, sweeps: int | None = None) -> None:
        self.factor = Factor(rank, sweeps)
        self.mixer = Mixer.neutral()

    def fit(self, data: Interactions) -> Self:
        self._take(copy(self.factor).fit(data))
        self.mixer = Mixer.neutral()
        return self

    def refit(self, data: Interactions) -> Self:
        return copy(self)._take(self.factor.refit(data))

    def fold_in(self, people: Interactions) -> Self:
        return copy(self)._take(self.factor.fold_in(people), self.source.axes)

    def updated(self, data: Interactions, change: Change) -> Self:
        return copy(self)._take(self.factor.updated(data, change), self.source.axes)

    def predict(self, users: Indices, items: Indices) -> Floats:
        if len(users) <= _BATCH:
            return self.mix(self._signals(users, items))
        batches = (slice(start, start + _BATCH) for start in range(0, len(users), _BATCH))
        return np.concatenate([self.predict(users[batch], items[batch]) for batch in batches])

    def signals(self, users: Indices, items: Indices, times: Floats) -> Array:
        if self.factor.data.has_times and np.isfinite(times).any():
            return self._signals(users, items, for_kernel(times, np.float64))
        return self._signals(users, items)

    def learn_mix(self, signals: Array, truth: Floats) -> None:
        gauge, signals = self.source.gauge, np.asarray(signals, np.float32)
        truth = (truth - gauge.middle) / gauge.quarter
        self.mixer = Mixer.learned(signals, truth)

    def mix(self, signals: Array) -> Floats:
        out, quarter = np.empty(len(signals)), self.factor.data.scale.span / 4
        signals = np.ascontiguousarray(signals, np.float32)
        unchecked(mix_rows)(self.mixer, signals, self.source.gauge.middle, quarter, out)
        return out

    def explain(self, user: int, item: int) -> Explanation:
        """A rating acts through the user's factors, and through its item's likeness to this one.

        What the other signals correct is no one rating's doing, so it joins the baseline.
        """
        explanation = self.factor.explain(user, item)
        pair = one(user), one(item)
        signals, parts = np.zeros((1, len(NAMES)), np.float32), np.empty(MOST_COMPARED, np.float32)
        untimed_signals(self.source, *pair, np.zeros(1, np.int64), signals, parts)
        effects = explanation.item_effects.copy()
        count = min(len(effects), MOST_COMPARED)
        slope = self.mixer.slopes(signals[0])[SIMILAR] * self.source.gauge.quarter
        effects[np.arange(count) * len(effects) // max(count, 1)] += slope * parts[:count]
        baseline = self.mix(signals)[0] - effects.sum() - explanation.tag_effects.sum()
        return explanation._replace(baseline=float(baseline), item_effects=effects)

    def state(self) -> State:
        mixer = self.mixer._asdict()
        return {"factor": self.factor.state(), "axes": self.source.axes, "mixer": mixer}

    def restore(self, state: State, data: Interactions) -> None:
        self.factor.restore(state["factor"], data)
        self._take(self.factor, state["axes"])
        self.mixer = Mixer(**state["mixer"])

    def grid(self, data: Interactions) -> Mapping[str, list[Any]]:
        return self.factor.grid(data)

    def _take(self, factor: Factor, axes: Singles | None = None) -> Self:
        learned, data = factor.learned, factor.data
        axes = whitening(learned.items) if axes is None else axes
        gauge = Gauge.of(data.scale, learned)
        self.factor = factor
        self.source = Source(learned.users, learned.items, data.by_user, gauge, axes)
        return self

    def _signals(self, users: Indices, items: Indices, times: Floats | None = None) -> Singles:
        users, items = np.ascontiguousarray(users, np.int32), np.ascontiguousarray(items, np.int32)
        source, order = self.source, users.argsort()
        signals = np.zeros((len(users), len(NAMES)), np.float32)

        def work(start: int, stop: int) -> None:
            pairs = order[start:stop]
            unchecked(untimed_signals)(source, users, items, pairs, signals, _NO_PARTS)
            if times is not None:
                sitting_signals(source, users, times, pairs, signals)

        in_blocks(work, len(users), _BLOCK)
        return signals
