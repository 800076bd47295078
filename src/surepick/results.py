"""Answers as tables: indices become ids and titles, and forecasts become columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surepick.arrays import (
    Columns,
    Floats,
    Indices,
    Mask,
    Offsets,
    one,
    stable_order,
    stacked,
    taken,
)
from surepick.confidence.calibration import FIGURES, Figures, Forecast
from surepick.confidence.intervals import Group
from surepick.data.histories import History
from surepick.data.ids import UNKNOWN, Ids, as_ids, is_one_id
from surepick.data.interactions import Interactions
from surepick.data.rows import ABSENT, Rows
from surepick.forecasting import Forecaster
from surepick.frames import float_columns, frame, gathered, rank_column
from surepick.kernels import in_blocks, kernel
from surepick.listing import Request
from surepick.messages import SurepickError, check_share, notice
from surepick.snapshot import Snapshot

_BASES = pl.Series("basis", ["personal", "new user", "new item", "new user and item"])


class Lists(NamedTuple):
    table: pl.DataFrame
    asked: int  # How many lists.
    short: int  # How many of them have fewer than n items or, with a risk, fewer promised ones.
    reason: str | None


class Asker(NamedTuple):
    """Answers about stored users or, with `from_history`, about one person who is user 1."""

    snapshot: Snapshot
    forecaster: Forecaster
    from_history: bool = False

    @classmethod
    def of(cls, snapshot: Snapshot, history: History | None, rank_by: str | None = None) -> Asker:
        if history is None:
            return cls(snapshot, snapshot.forecaster)
        people = _person(snapshot.data, history)
        return cls(snapshot, snapshot.forecaster.fold_in(people, rank_by == "pick"), True)

    def predictions(self, pairs: pl.DataFrame, coverage: float) -> pl.DataFrame:
        check_share("coverage", coverage)

        def figures(forecast: Forecast) -> Figures:
            return self.forecaster.figures(forecast, np.arange(len(forecast.groups)), coverage)

        names, users, items, found = self._forecast(pairs, figures)
        return frame([*names, *self._columns(users, items, *found, coverage)])

    def distributions(self, pairs: pl.DataFrame) -> pl.DataFrame:
        calibration = self.forecaster.calibration
        if calibration is None:
            raise SurepickError(
                "This model was fitted on a viewing history, so there is no distribution of "
                "ratings. Fit it on ratings that differ."
            )
        names, users, items, forecast = self._forecast(pairs, lambda forecast: forecast)
        bins, count = calibration.bins, len(users)
        rows = np.arange(count).repeat(len(bins))
        outcomes = {"rating": bins.centres}
        if self.snapshot.data.scale.step is None:
            outcomes |= {"from": bins.lows, "to": bins.highs}
        chances = forecast.chances.astype(float)
        return pl.DataFrame(
            [
                *(name.gather(rows) for name in names),
                *(pl.Series(name, np.tile(values, count)) for name, values in outcomes.items()),
                pl.Series("probability", (chances / chances.sum(axis=1, keepdims=True)).ravel()),
                pl.Series("median", bins.median(forecast.chances)[rows]),
                self._basis(users, items).gather(rows),
            ]
        )

    def lists(self, request: Request, users: Indices, names: pl.Series) -> Lists:
        if self.from_history:
            listed = request.for_history(self.forecaster)
        else:
            listed = request.for_users(users, names)
        slots, ranks, items, promised, values, wanting = listed
        columns = [
            *gathered(slots, names),
            rank_column(ranks),
            *item_columns(self.snapshot, items),
            *self._columns(users[slots], items, values, wanting, request.coverage),
        ]
        table = frame([*columns, pl.Series("promised", promised)] if request.fill else columns)
        if np.count_nonzero(promised) == len(users) * request.n:
            return Lists(table, len(users), 0, None)
        full = int(np.count_nonzero(ranks[promised] == request.n))
        return Lists(table, len(users), len(users) - full, request.shortfall())

    def _forecast(
        self, pairs: pl.DataFrame, digest: Callable[[Forecast], Columns]
    ) -> tuple[list[pl.Series], Indices, Indices, Columns]:
        snapshot, count = self.snapshot, len(pairs)
        items = snapshot.finder.find(pairs["item"])
        if self.from_history:
            users, user_names = np.ones(count, np.int32), nobody(snapshot, count)
        else:
            users = snapshot.find_users(pairs["user"])
            user_names = spelled(snapshot.user_ids, users, pairs["user"])
        times = None
        if "timestamp" in pairs.columns:
            times = pairs["timestamp"].cast(pl.Float64).to_numpy()
        # By user, since a user's habits and pick scores are worked out once for all their pairs.
        order = stable_order(users)

        def block(start: int, stop: int) -> Columns:
            rows = order[start:stop]
            when = None if times is None else times[rows]
            return digest(self.forecaster.forecast(users[rows], items[rows], when))

        # Of equal size, so that no thread is left waiting for another.
        n_blocks = max(1, math.ceil(count / self.forecaster.pairs_at_once))
        blocks = in_blocks(block, count, math.ceil(count / n_blocks))
        place = np.empty_like(order)
        place[order] = np.arange(count)
        names = [user_names, spelled(snapshot.item_ids, items, pairs["item"])]
        return names, users, items, taken(stacked(blocks), place)

    def _columns(
        self, users: Indices, items: Indices, values: Floats, wanting: Indices, coverage: float
    ) -> list[pl.Series]:
        if np.count_nonzero(wanting):
            groups = (Group(group - 1).label for group in np.unique(wanting) if group)
            notice(
                f"Intervals span the whole scale for {' and for '.join(groups)}: "
                f"there is too little calibration data on them for a coverage of {coverage:g}."
            )
        if self.forecaster.calibration is None:
            columns = [pl.Series(name, [], pl.Float64).clear(len(items)) for name in FIGURES]
        else:
            columns = float_columns(values, FIGURES)
        columns.append(self._basis(users, items))
        if hasattr(model := self.forecaster.model, "columns"):
            own = model.columns(users, items)
            columns += [pl.Series(name, own[name], nan_to_null=True) for name in own]
        return columns

    def _basis(self, users: Indices, items: Indices) -> pl.Series:
        forecaster = self.forecaster
        personal = forecaster.known
        if self.from_history and len(forecaster.data.seen.ids):
            personal = np.ones_like(personal)
        return gathered(_bases(personal, forecaster.items.counts, users, items), _BASES)[0]


@kernel
def _bases(personal: Mask, counts: Offsets, users: Indices, items: Indices) -> Indices:
    """Positions in `_BASES`."""
    bases = np.empty_like(items)
    for at in range(len(items)):
        bases[at] = (not personal[users[at]]) + 2 * (counts[items[at]] == 0)
    return bases


def item_columns(snapshot: Snapshot, items: Indices) -> list[pl.Series]:
    return gathered(items, *snapshot.finder.columns)


def named_users(snapshot: Snapshot, users: Any) -> tuple[Indices, pl.Series]:
    """The distinct users among one id or several, and their `user` column."""
    if is_one_id(users):
        if (user := snapshot.find_user(users)) != UNKNOWN:
            return one(user), snapshot.user_ids.values.slice(user, 1).alias("user")
        users = [users]
    if isinstance(users, Mapping) or getattr(users, "ndim", 1) > 1 or hasattr(users, "columns"):
        raise SurepickError(
            f"users must be an id, or a list or column of ids, not a {type(users).__name__}. "
            "Give one column of it or, if it holds someone's ratings, pass it as history=."
        )
    users = users if isinstance(users, pl.Series) else list(users)
    if any(map(_is_missing, users)):
        raise SurepickError("A user's id is missing. Fill it in, or leave it out of the list.")
    given = as_ids(users).unique(maintain_order=True).alias("user")
    found = snapshot.find_users(given)
    return found, spelled(snapshot.user_ids, found, given)


def _is_missing(user: object) -> bool:
    """NaN is unequal to itself, and pandas's NA will not say."""
    same = user == user
    return user is None or not (isinstance(same, bool | np.bool_) and same)


def nobody(snapshot: Snapshot, count: int) -> pl.Series:
    """The `user` column for a history."""
    return snapshot.user_ids.values.new_from_index(UNKNOWN, count).alias("user")


def spelled(ids: Ids, indices: Indices, given: pl.Series) -> pl.Series:
    """Known ids as the model spells them, and the others as they were given."""
    known = gathered(indices, ids.values)[0].alias(given.name)
    unknown = np.flatnonzero(indices == UNKNOWN)
    if len(unknown) == 0:
        return known
    strangers = as_ids(given.gather(unknown))
    if strangers.dtype != known.dtype:
        known, strangers = known.cast(pl.String), strangers.cast(pl.String)
    return known.scatter(unknown, strangers)


def _person(data: Interactions, history: History) -> Interactions:
    def rows(items: Indices, values: Floats = ABSENT, times: Floats = ABSENT) -> Rows:
        return Rows(np.zeros(2, np.int64), np.array([0, len(items)]), items, values, times)

    rated = ~np.isnan(history.values)
    times = history.times[rated] if data.has_times else ABSENT
    by_user = rows(history.items[rated], history.values[rated], times)
    seen = rows(history.items[~rated])
    return Interactions(by_user, seen, data.tags, data.tag_names, data.scale, data.seed)
