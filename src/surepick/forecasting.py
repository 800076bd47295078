"""A fitted model with its pick model and calibration: pairs of indices in, forecasts out."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Indices, Mask, Offsets, Singles, padded
from surepick.confidence.calibration import Calibration, Figures, Forecast
from surepick.confidence.distribution import LIKING, MEAN, Evidence, Population
from surepick.data.catalogue import Catalogue
from surepick.data.interactions import Change, Interactions
from surepick.data.rows import Rows
from surepick.kernels import kernel, one_blas_thread
from surepick.messages import SurepickError
from surepick.models.pick import Picks
from surepick.models.protocol import BuiltIn, able, name_of, shaped

_LONGEST_SITTING = 7 * 86_400


class Times(NamedTuple):
    """The last rating's time, or -inf if no rating has one."""

    fitted: float
    held: float

    @classmethod
    def of(cls, ratings: Rows) -> Times:
        last = float(np.fmax.reduce(ratings.packed().times, initial=-np.inf))
        return cls(last, last)

    @property
    def known(self) -> bool:
        return self.fitted > -np.inf

    def for_model(self, times: Floats) -> Floats:
        """Long after the last rating, a query is in no sitting, and so the same as "now"."""
        return np.where(times > self.held + _LONGEST_SITTING, np.nan, times)


@dataclass(frozen=True, eq=False)
class Items:
    """What forecasts need to know about every item."""

    habits: Singles  # No columns for a bare viewing history.
    counts: Array  # Of ratings; in a bare viewing history, of views too.
    # Unavailable in the fit.
    untried: Indices = field(default_factory=lambda: np.empty(0, np.int32))

    @classmethod
    def of(cls, data: Interactions, population: Population | None) -> Items:
        if population is None:
            picked = np.r_[data.items, data.seen.packed().ids]
            return cls(
                np.empty((data.n_items, 0), np.float32), np.bincount(picked, None, data.n_items)
            )
        items = np.arange(data.n_items, dtype=np.int32)
        return cls(population.habits(data.by_item, items), data.by_item.counts)

    @cached_property
    def liking(self) -> Singles:
        """Each item's chance of being liked by someone about whom nothing is known."""
        if self.habits.shape[1] == 0:
            return np.ones(len(self.counts), np.float32)
        return np.ascontiguousarray(self.habits[:, LIKING])


@dataclass(frozen=True, eq=False)
class Forecaster:
    data: Interactions
    model: Any
    picks: Picks | None  # None where the model orders its own lists.
    items: Items
    population: Population | None  # None for a bare viewing history, like `calibration`.
    last: Times
    calibration: Calibration | None = None
    mixer: Any = None  # In training, folds share the mix that the final model learned.

    def evidence(
        self,
        users: Indices,
        items: Indices,
        times: Floats | None = None,
        affinity: Singles | None = None,
    ) -> Evidence:
        """No time, or NaN, means now. Keep each user's pairs together for speed."""
        assert self.population is not None
        if times is None or not self.last.known:
            times = np.full(len(items), np.nan)
            later = np.full(len(items), self.last.known)
        else:
            later, times = ~(times <= self.last.fitted), self.last.for_model(times)
        if affinity is None:
            affinity = self.affinity(users, items)
        predicted, signals = self._predicted(users, items, times)
        people, slots = _runs(users)
        habits, scale = self.population.habits(self.data.by_user, people), self.data.scale
        if not _clip(predicted, float(scale.low), float(scale.high)):
            lean = habits[slots, MEAN] + self.items.habits[items, MEAN]
            fallback = self.population.mean + self.population.spread * lean
            predicted = np.where(
                np.isnan(predicted), fallback.clip(scale.low, scale.high), predicted
            )
        return Evidence(
            predicted, signals, affinity, later, slots, habits, items, self.items.habits
        )

    def forecast(
        self,
        users: Indices,
        items: Indices,
        times: Floats | None = None,
        affinity: Singles | None = None,
    ) -> Forecast:
        if self.calibration is None:
            nothing = np.full(len(items), np.nan)
            certain = np.ones((len(items), 1), np.float32)
            return Forecast(nothing, certain, certain[:, 0], np.zeros(len(items), np.int32))
        return self.calibration.forecast(self.evidence(users, items, times, affinity))

    def figures(self, forecast: Forecast, rows: Offsets, coverage: float) -> Figures:
        if self.calibration is None:
            return Figures(np.empty((len(rows), 0)), np.zeros(len(rows), np.int32))
        return self.calibration.figures(forecast, rows, coverage)

    @property
    def pairs_at_once(self) -> int:
        """Few enough for a core's cache, unless the model does better on large batches."""
        return int(getattr(self.model, "pairs_at_once", 6400))

    def affinity(self, users: Indices, items: Indices) -> Singles:
        if self.picks is None:
            return np.zeros(len(items), np.float32)
        return self.picks.affinity(users, items)

    @cached_property
    def known(self) -> Mask:
        """Whether we hold a rating by each user or, in a bare viewing history, a view."""
        rated, seen = self.data.by_user, self.data.seen
        known: Mask = rated.stops > rated.starts
        return known if self.population else known | (seen.stops > seen.starts)

    @cached_property
    def pick_model(self) -> Picks:
        """A model that orders its own lists pays for this only if asked to rank by pick."""
        if self.picks is not None:
            return self.picks
        picks = Picks()
        with one_blas_thread():
            picks.fit(self.data)
        return picks

    def fold_in(self, people: Interactions, needs_picks: bool = False) -> Forecaster:
        model = able(self.model, "fold_in", "take a history").fold_in(people)
        folded = replace(
            self, data=people, model=model, picks=self.picks and self.picks.fold_in(people)
        )
        if needs_picks and self.picks is None:
            vars(folded)["pick_model"] = self.pick_model.fold_in(people)
        return folded

    def updated(self, data: Interactions, change: Change) -> Forecaster:
        model = able(self.model, "updated", "be updated").updated(data, change)
        picks = self.picks and self.picks.updated(data, change)
        items = self._items_after(data, change)
        held = max(self.last.held, Times.of(data.by_user.select(change.users)).held)
        last = Times(self.last.fitted, held)
        after = replace(self, data=data, model=model, picks=picks, items=items, last=last)
        if picks is None and "pick_model" in vars(self):
            vars(after)["pick_model"] = self.pick_model.updated(data, change)
        return after

    def retagged(self, catalogue: Catalogue, items: Indices) -> Forecaster:
        data = self.data.retagged(catalogue.tags, catalogue.tag_names)
        return self.updated(data, Change(items[:0], items[:0], items))

    def _predicted(self, users: Indices, items: Indices, times: Floats) -> tuple[Floats, Singles]:
        model, count = self.model, len(items)
        outside = not isinstance(model, BuiltIn)
        if outside:  # It might shift the indices in place.
            users, items = users.copy(), items.copy()
        if hasattr(model, "signals"):
            signals = np.asarray(model.signals(users, items, times))
            if outside:
                shaped(model, "signals", signals, count, *signals.shape[-1:])
                if not np.isfinite(signals).all():
                    raise SurepickError(f"`signals` of the model {name_of(model)} must be finite.")
            method, predicted = "mix", (self.mixer or model).mix(signals)
        else:
            # Outside models, scikit-learn's among them, may refuse an empty batch.
            method, predicted = "predict", model.predict(users, items) if count else ()
            signals = np.empty((count, 0))
        predicted = shaped(model, method, np.array(predicted, np.float64), count)
        return predicted, np.ascontiguousarray(signals, np.float32)

    def _items_after(self, data: Interactions, change: Change) -> Items:
        habits = padded(self.items.habits, data.n_items)
        counts = padded(self.items.counts, data.n_items)
        if self.population is None:
            for side, sign in ((self.data, -1), (data, 1)):
                users = change.users[change.users < side.n_users]
                for table in (side.by_user, side.seen):
                    np.add.at(counts, table.select(users).packed().ids, sign)
        else:
            added = np.arange(self.data.n_items, data.n_items, dtype=np.int32)
            touched = np.concatenate([change.items, added])
            habits[touched] = self.population.habits(data.by_item, touched)
            counts[touched] = data.by_item.select(touched).counts
        return Items(habits, counts, self.items.untried)


@kernel
def _runs(users: Indices) -> tuple[Indices, Indices]:
    """The user of each run of equal `users`, and each entry's run."""
    people, slots, count = np.empty_like(users), np.empty_like(users), 0
    for at in range(len(users)):
        if at == 0 or users[at] != users[at - 1]:
            people[count], count = users[at], count + 1
        slots[at] = count - 1
    return people[:count], slots


@kernel
def _clip(values: Floats, low: float, high: float) -> bool:
    """In place. Whether all are numbers."""
    numbers = True
    for at, value in enumerate(values):
        values[at] = low if value < low else high if value > high else value
        numbers &= value == value
    return numbers
