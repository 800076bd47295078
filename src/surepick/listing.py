"""A request for lists: its checks, how its promise is kept, and why a list falls short."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from surepick import ranking
from surepick.arrays import Array, Floats, Indices, Mask, Singles, stacked, taken
from surepick.confidence.calibration import Forecast
from surepick.confidence.risk import FLOORS, Terms
from surepick.data.ids import UNKNOWN
from surepick.data.rows import Rows
from surepick.filters import Filters
from surepick.forecasting import Forecaster
from surepick.kernels import in_blocks
from surepick.messages import check_count, check_share
from surepick.ranking import Cut

# Filters that take away more than this share of all ratings make lists unlike the trial's.
_NARROWING = 0.05
_NOTHING = Rows.empty(1)


class Listed(NamedTuple):
    """The rows of some lists, in order. `slots` holds each user's position in the request."""

    slots: Array
    items: Indices
    promised: Mask
    predicted: Floats
    chances: Singles
    p_like: Singles
    groups: Indices

    @property
    def forecast(self) -> Forecast:
        return Forecast(self.predicted, self.chances, self.p_like, self.groups)


@dataclass(frozen=True, eq=False)
class Request:
    forecaster: Forecaster
    filters: Filters
    n: int
    risk: float | None
    fill: bool
    rank_by: str | None
    from_history: bool

    def __post_init__(self) -> None:
        check_count("n", self.n)
        if self.risk is not None:
            check_share("risk", self.risk)
        ranking.check_order(self.rank_by)

    @property
    def order(self) -> str:
        if self.forecaster.calibration is None and not hasattr(self.forecaster.model, "list_order"):
            return "pick"  # A viewing history has no ratings to predict.
        return self.rank_by or ranking.default_order(self.forecaster.model)

    def listed(self, users: Indices, names: pl.Series, withheld: Rows | None) -> Listed:
        """Lists for `users`, whose ids as given are `names`."""
        blocked = (
            _NOTHING.select(np.zeros_like(users)) if withheld is None else withheld.select(users)
        )
        own_terms = ~self.forecaster.knows(users) | (self.from_history or self._narrowed)
        if self.filters.exclude:
            denied = self.filters.exclude.rows(names).packed()
            counts = self.forecaster.items.counts
            lost = np.bincount(denied.owners(), counts[denied.ids], len(users))
            own_terms |= lost > _NARROWING * counts.sum()
            blocked = blocked.joined(denied)
        only = self.filters.only.rows(names) if self.filters.only else None

        def block(start: int, stop: int) -> Listed:
            allowed, rows = self.filters.allowed, np.arange(start, stop)
            if only is not None and stop > start:
                allowed = allowed & (
                    np.bincount(only.ids[only.span(start)], None, len(allowed)) > 0
                )
            listed = self._block(users[rows], allowed, blocked.select(rows), own_terms[rows])
            return listed._replace(slots=listed.slots + start)

        size = 1 if only else ranking.users_at_once(self.forecaster, self._count, self.order)
        return stacked(in_blocks(block, len(users), size))

    def shortfall(self) -> str:
        """Why a list has fewer than `n` items, or fewer promised ones."""
        calibration = self.forecaster.calibration
        if self.risk is None:
            if hasattr(self.forecaster.model, "list_order"):
                return "Too few unseen items pass the model's rules and any filters."
            return "Too few unseen items are available and pass any filters."
        if calibration is None:
            return "No risk can be promised: the model was fitted on a viewing history."
        if self._terms is not None:
            return (
                f"Too few unseen items are sure enough for a risk of {self.risk:g}. "
                "Raise the risk, loosen any filters, or ask for the rest with fill."
            )
        lowest = calibration.risk and calibration.risk.lowest
        if lowest is None:
            return "There is too little calibration data to promise any risk. Fit on more ratings."
        return (
            f"The calibration data cannot support a risk of {self.risk:g}. "
            f"The lowest that it can support is {lowest:g}."
        )

    @cached_property
    def _length(self) -> int:
        return min(self.n, self.forecaster.data.n_items)

    @cached_property
    def _count(self) -> int:
        n_items = self.forecaster.data.n_items
        if self.risk is None and self.order != "pick":
            return self._length
        return ranking.candidate_count(self._length, n_items, self.risk is not None)

    @cached_property
    def _terms(self) -> Terms | None:
        calibration = self.forecaster.calibration
        if self.risk is None or calibration is None or calibration.risk is None:
            return None
        return calibration.risk.terms(self.risk, self._length)

    @property
    def _narrowed(self) -> bool:
        if self.risk is None:
            return False
        if self.filters.only or self.order != ranking.default_order(self.forecaster.model):
            return True
        counts = self.forecaster.items.counts
        return bool(counts[~self.filters.allowed].sum() > _NARROWING * counts.sum())

    def _block(self, users: Indices, allowed: Mask, blocked: Rows, own_terms: Mask) -> Listed:
        forecaster, by_pick = self.forecaster, self.order == "pick"
        slate = ranking.slate(forecaster, users, self._count, self.order, allowed, blocked)
        picks = forecaster.pick_model if by_pick else None
        chances = ranking.pick_chances(picks, slate.pick_signals, slate.p_like)

        def chosen(items: Indices, cut: Cut) -> Indices:
            return ranking.choose(items, slate.p_like, chances, not by_pick, self._length, cut)

        if self.risk is None:
            places = chosen(slate.items, Cut())
        elif (terms := self._terms) is None:
            places = np.full((len(users), self._length), -1, np.int32)
        else:
            # Without pick chances, a list's claim cannot be weighed, so every item must be safe.
            safe = 1 - terms.budget
            alone = Cut(np.r_[FLOORS[(safe > FLOORS) & by_pick], safe], terms.budget)
            own_terms = own_terms | (terms.floor is None)
            places = chosen(slate.items * own_terms[:, None], alone)
            if terms.floor is not None:
                together = chosen(slate.items, Cut(np.array([terms.floor])))
                places = np.where(own_terms[:, None], places, together)

        n_promised = (places >= 0).sum(axis=1)
        if self.fill and self.risk is not None:
            places = _padded(places, slate.items, lambda rest: chosen(rest, Cut()))
        slots, ranks = np.nonzero(places >= 0)
        pairs = slots * self._count + places[slots, ranks]
        forecast = taken(slate.forecast, pairs)
        return Listed(slots, slate.items.take(pairs), ranks < n_promised[slots], *forecast)


def _padded(places: Indices, items: Indices, choose: Callable[[Indices], Indices]) -> Indices:
    """`places`, with the gaps at their ends taken by the best of the other candidates."""
    rest = items.copy()
    rows, ranks = np.nonzero(places >= 0)
    rest[rows, places[rows, ranks]] = UNKNOWN
    both = np.c_[places, choose(rest)]
    order = np.argsort(both < 0, axis=1, kind="stable")[:, : places.shape[1]]
    return np.take_along_axis(both, order, axis=1)
