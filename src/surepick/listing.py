"""A request for lists: its checks, how its promise is kept, and why a list falls short."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from surepick import ranking
from surepick.arrays import Floats, Indices, Mask, Offsets, one, stacked
from surepick.confidence.risk import FLOORS, Terms
from surepick.data.ids import UNKNOWN
from surepick.data.rows import Rows
from surepick.filters import Filters, Tags, tag_list
from surepick.forecasting import Forecaster
from surepick.kernels import in_blocks, kernel
from surepick.messages import check_count, check_share
from surepick.ranking import NOTHING, Cut, Shelf
from surepick.snapshot import Snapshot

# Lists are unlike the trial's once items with this share of the ratings have come or gone.
_NARROWING = 0.05
_SHORT_OF_SURE = "Raise the risk, loosen any filters, or ask for the rest with fill."
_MOST_KEPT = 16
_ANY = Cut()

# Setting a request up reads every item, and most programs repeat a few.
_kept: WeakKeyDictionary[Snapshot, dict[Hashable, Request]] = WeakKeyDictionary()


class Listed(NamedTuple):
    """The rows of some lists, in order."""

    slots: Indices  # The user's position in the request.
    ranks: Indices
    items: Indices
    promised: Mask
    values: Floats  # With `wanting`, as in `Figures`.
    wanting: Indices


def request(
    snapshot: Snapshot,
    n: int,
    risk: float | None,
    *,
    tags: Tags = None,
    only: Any = None,
    exclude: Any = None,
    rank_by: str | None = None,
    fill: bool = False,
    coverage: float = 0.9,
) -> Request:
    check_count("n", n)
    check_share("coverage", coverage)
    if risk is not None:
        check_share("risk", risk)
    ranking.check_order(rank_by)
    tags, options = (
        tag_list(tags),
        (int(n), risk, risk is not None and bool(fill), rank_by, coverage),
    )
    kept = _kept.setdefault(snapshot, {}) if only is None and exclude is None else {}
    if (found := kept.get((tags, options))) is None:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        filters = Filters.of(snapshot, tags, only, exclude)
        found = Request(snapshot.forecaster, snapshot.withheld, filters, *options)
        kept[tags, options] = found
    return found


@dataclass(frozen=True, eq=False)
class Request:
    """All that lists with the same options share, whoever they are for."""

    forecaster: Forecaster
    withheld: Rows | None
    filters: Filters
    n: int
    risk: float | None
    fill: bool
    rank_by: str | None
    coverage: float

    def for_history(self, person: Forecaster) -> Listed:
        """The list of user 1 of a folded-in forecaster."""
        self.filters.for_anyone()
        return self._block(person, one(1), self._shelf, NOTHING, True)

    def for_users(self, users: Indices, names: pl.Series) -> Listed:
        """Lists for stored `users`, whose ids as given are `names`."""
        forecaster, exclude = self.forecaster, self.filters.exclude
        denied = exclude.rows(names).packed() if exclude else NOTHING
        only = self.filters.only.rows(names) if self.filters.only and len(users) else None

        def block(start: int, stop: int) -> Listed:
            people, shelf, blocked = users[start:stop], self._shelf, NOTHING
            own_terms: Mask | bool = self.risk is not None and (
                self._narrowed or ~forecaster.known[people]
            )
            if only is not None:
                given = np.bincount(only.ids[only.span(start)], None, len(shelf.allowed)) > 0
                shelf = Shelf.of(forecaster, shelf.order, shelf.size, shelf.allowed & given)
            if exclude:
                blocked = denied.select(np.arange(start, stop)).packed()
                lost = np.bincount(
                    blocked.owners(), forecaster.items.counts[blocked.ids], len(people)
                )
                own_terms = own_terms | (lost > self._most_lost)
            if self.withheld is not None:
                blocked = blocked.joined(self.withheld.select(people))
            listed = self._block(forecaster, people, shelf, blocked, own_terms)
            return listed._replace(slots=listed.slots + start) if start else listed

        return stacked(in_blocks(block, len(users), self._users_at_once))

    def shortfall(self) -> str:
        """Why a list has fewer than `n` items, or fewer promised ones."""
        calibration = self.forecaster.calibration
        if self.risk is None:
            if hasattr(model := self.forecaster.model, "list_order"):
                rules = getattr(model, "why_short", "")
                return (
                    f"Too few unseen items pass the model's rules and any filters. {rules}".strip()
                )
            return "Too few unseen items are available and pass any filters."
        if calibration is None:
            return "No risk can be promised: the model was fitted on a viewing history."
        if self._terms is not None:
            rest = "The others are marked as not promised." if self.fill else _SHORT_OF_SURE
            return f"Too few unseen items are sure enough for a risk of {self.risk:g}. {rest}"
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
    def _shelf(self) -> Shelf:
        forecaster, size = self.forecaster, self._length
        order = self.rank_by or ranking.default_order(forecaster.model)
        if forecaster.calibration is None and not hasattr(forecaster.model, "list_order"):
            order = "pick"  # A viewing history has no ratings to predict.
        if self.risk is not None or order == "pick":
            size = ranking.candidate_count(size, forecaster.data.n_items, self.risk is not None)
        return Shelf.of(forecaster, order, size, self.filters.allowed)

    @cached_property
    def _users_at_once(self) -> int:
        return 1 if self.filters.only else ranking.users_at_once(self.forecaster, self._shelf)

    @cached_property
    def _terms(self) -> Terms | None:
        calibration = self.forecaster.calibration
        if self.risk is None or calibration is None or calibration.risk is None:
            return None
        return calibration.risk.terms(self.risk, self._length)

    @cached_property
    def _cuts(self) -> tuple[Cut, Cut | None]:
        """For a list that keeps the promise alone, and for lists that balance each other out."""
        assert self._terms is not None
        floor, budget = self._terms
        # Without pick chances, a list's claim cannot be weighed, so every item must be safe.
        lower = FLOORS[(1 - budget > FLOORS) & (self._shelf.order == "pick")]
        together = None if floor is None else Cut(np.array([floor]))
        return Cut(np.append(lower, 1 - budget), budget), together

    @cached_property
    def _most_lost(self) -> float:
        items = self.forecaster.items
        return float(_NARROWING * (items.counts.sum() - items.counts[items.untried].sum()))

    @cached_property
    def _narrowed(self) -> bool:
        if self.filters.only or self._shelf.order != ranking.default_order(self.forecaster.model):
            return True
        items, changed = self.forecaster.items, ~self.filters.allowed
        changed[items.untried] ^= True
        return bool(items.counts[changed].sum() > self._most_lost)

    def _block(
        self,
        forecaster: Forecaster,
        users: Indices,
        shelf: Shelf,
        blocked: Rows,
        own_terms: Mask | bool,
    ) -> Listed:
        """With `own_terms`, a list must keep the promise alone."""
        slate, by_pick = ranking.slate(forecaster, users, shelf, blocked), shelf.order == "pick"
        picks = forecaster.pick_model if by_pick else None
        chances = ranking.pick_chances(picks, slate.pick_signals, slate.p_like)

        def chosen(items: Indices, cut: Cut) -> Indices:
            return ranking.choose(items, slate.p_like, chances, not by_pick, self._length, cut)

        if self.risk is None:
            promised = chosen(slate.items, _ANY)
        elif self._terms is None:
            promised = np.full((len(users), self._length), -1, np.int32)
        else:
            alone, together = self._cuts
            if together is None or own_terms is True:
                promised = chosen(slate.items, alone)
            else:
                promised = chosen(slate.items, together)
                if np.count_nonzero(own_terms):
                    promised[own_terms] = chosen(slate.items, alone)[own_terms]

        places = promised
        if self.fill:
            places = _padded(promised, slate.items, lambda rest: chosen(rest, _ANY))
        pairs, slots, ranks, items, kept = _laid_out(slate.items, places, promised)
        figures = forecaster.figures(slate.forecast, pairs, self.coverage)
        return Listed(slots, ranks, items, kept, *figures)


def _padded(places: Indices, items: Indices, choose: Callable[[Indices], Indices]) -> Indices:
    """`places`, with the gaps at their ends taken by the best of the other candidates."""
    rest = items.copy()
    rows, ranks = np.nonzero(places >= 0)
    rest[rows, places[rows, ranks]] = UNKNOWN
    both = np.c_[places, choose(rest)]
    order = np.argsort(both < 0, axis=1, kind="stable")[:, : places.shape[1]]
    return np.take_along_axis(both, order, axis=1)


@kernel
def _laid_out(
    candidates: Indices, places: Indices, promised: Indices
) -> tuple[Offsets, Indices, Indices, Indices, Mask]:
    """For each place that is taken: its pair among the `candidates`, then the start of `Listed`."""
    most, count = places.size, 0
    slots, ranks, items = (
        np.empty(most, np.int32),
        np.empty(most, np.int32),
        np.empty(most, np.int32),
    )
    pairs, kept = np.empty(most, np.int64), np.empty(most, np.bool_)
    for slot in range(len(places)):
        for rank, place in enumerate(places[slot]):
            if place >= 0:
                pairs[count], items[count] = (
                    slot * candidates.shape[1] + place,
                    candidates[slot, place],
                )
                slots[count], ranks[count], kept[count] = slot, rank + 1, promised[slot, rank] >= 0
                count += 1
    return pairs[:count], slots[:count], ranks[:count], items[:count], kept[:count]
