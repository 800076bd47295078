"""Answers as tables: indices become ids and titles, and forecasts become columns."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surepick.arrays import (
    Array,
    Floats,
    Indices,
    one,
    padded,
    stable_order,
    stacked,
    taken,
)
from surepick.confidence.calibration import Forecast
from surepick.confidence.intervals import Group
from surepick.data.histories import History
from surepick.data.ids import UNKNOWN, Ids, as_ids
from surepick.data.interactions import Interactions
from surepick.data.rows import ABSENT, Rows
from surepick.forecasting import Forecaster
from surepick.frames import column, frame, positions
from surepick.kernels import in_blocks
from surepick.listing import Listed
from surepick.messages import SurepickError, check_share, notice
from surepick.models.protocol import able, name_of
from surepick.snapshot import Snapshot

_BASES = pl.Series("basis", ["personal", "new user", "new item", "new user and item"])


@dataclass(frozen=True, eq=False)
class Asker:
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
        names, users, items, forecast = self._forecast(pairs)
        return frame([*names, *self._columns(users, items, forecast, coverage)])

    def distributions(self, pairs: pl.DataFrame) -> pl.DataFrame:
        calibration = self.forecaster.calibration
        if calibration is None:
            raise SurepickError(
                "This model was fitted on a viewing history, so there is no distribution of "
                "ratings. Fit it on ratings that differ."
            )
        names, users, items, forecast = self._forecast(pairs)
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

    def lists(
        self, users: Indices, names: pl.Series, listed: Listed, coverage: float, marked: bool
    ) -> pl.DataFrame:
        slots = listed.slots
        columns = [
            names[positions(slots)],
            column("rank", np.arange(1, len(slots) + 1) - slots.searchsorted(slots), pl.Int64),
            *item_columns(self.snapshot, listed.items),
            *self._columns(users[slots], listed.items, listed.forecast, coverage),
        ]
        return frame([*columns, pl.Series("promised", listed.promised)] if marked else columns)

    def explanation(self, user: int, item: int, n: int) -> pl.DataFrame:
        parts = able(self.forecaster.model, "explain", "explain").explain(user, item)
        predicted = self.forecaster.forecast(one(user), one(item)).predicted[0]
        if np.isnan(predicted):
            raise SurepickError(
                "This model was fitted on a viewing history, so there is no rating to explain. "
                "`similar` shows which items go with this one."
            )
        rated = self.forecaster.data.by_user
        found = rated.positions(np.full_like(parts.items, user), parts.items)
        ratings = pl.DataFrame(item_columns(self.snapshot, parts.items)).select(
            pl.lit("rating").alias("kind"),
            pl.all(),
            tag=pl.lit(None, pl.String),
            rating=pl.Series(
                [rated.values[at] if at >= 0 else None for at in found], dtype=pl.Float64
            ),
            effect=pl.Series(parts.item_effects, dtype=pl.Float64),
        )
        names = [self.snapshot.catalogue.tag_names[tag] for tag in parts.tags]
        tags = pl.DataFrame(
            {"kind": ["tag"] * len(names), "tag": names, "effect": parts.tag_effects},
            {"kind": pl.String, "tag": pl.String, "effect": pl.Float64},
        )
        largest = pl.concat([ratings.head(len(found)), tags], how="diagonal").filter(
            pl.col("effect") != 0
        )
        largest = largest.sort(pl.col("effect").abs(), descending=True, maintain_order=True)
        largest = largest.head(min(n, len(largest)))
        rest = predicted - parts.baseline - largest["effect"].to_numpy().sum()
        totals = pl.DataFrame(
            {"kind": ["other", "baseline"], "effect": [rest, float(parts.baseline)]}
        )
        return pl.concat([largest, totals], how="diagonal")

    def _forecast(self, pairs: pl.DataFrame) -> tuple[list[pl.Series], Indices, Indices, Forecast]:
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

        def block(start: int, stop: int) -> Forecast:
            rows = order[start:stop]
            when = None if times is None else times[rows]
            return self.forecaster.forecast(users[rows], items[rows], when)

        blocks = in_blocks(block, count, self.forecaster.pairs_at_once)
        place = np.empty_like(order)
        place[order] = np.arange(count)
        forecast = taken(stacked(blocks), place)
        names = [user_names, spelled(snapshot.item_ids, items, pairs["item"])]
        return names, users, items, forecast

    def _columns(
        self, users: Indices, items: Indices, forecast: Forecast, coverage: float
    ) -> list[pl.Series]:
        calibration, model = self.forecaster.calibration, self.forecaster.model
        names = "predicted", "low", "high", "p_like"
        if calibration is None:
            columns = [pl.Series(name, [], pl.Float64).clear(len(items)) for name in names]
        else:
            low, high, unsupported = calibration.interval(
                forecast.chances, forecast.groups, coverage
            )
            if unsupported:
                notice(
                    f"Intervals span the whole scale for {' and for '.join(unsupported)}: "
                    f"there is too little calibration data on them for a coverage of {coverage:g}."
                )
            values = forecast.predicted, low, high, forecast.p_like.astype(np.float64)
            columns = list(map(column, names, values))
        extra: dict[str, Any] = model.columns(users, items) if hasattr(model, "columns") else {}
        extras = (pl.Series(name, each, nan_to_null=True) for name, each in extra.items())
        return [*columns, self._basis(users, items), *extras]

    def _basis(self, users: Indices, items: Indices) -> pl.Series:
        if self.from_history:
            data = self.forecaster.data
            new_user: Array | bool = len(data.by_user.ids) + len(data.seen.ids) == 0
        else:
            new_user = ~self.forecaster.knows(users)
        return _BASES[positions(new_user + 2 * (self.forecaster.items.counts[items] == 0))]


def item_columns(snapshot: Snapshot, items: Indices) -> list[pl.Series]:
    """`item` and, where the catalogue has titles, `title`."""
    at = positions(items)
    columns = [snapshot.item_ids.values[at].alias("item")]
    if snapshot.catalogue.has_titles:
        columns.append(snapshot.catalogue.details.get_column("title")[at])
    return columns


def history(snapshot: Snapshot, user: int) -> pl.DataFrame:
    rated, seen = (
        table.select(one(user)).packed() for table in (snapshot.held.by_user, snapshot.held.seen)
    )
    count = len(rated.ids) + len(seen.ids)
    return pl.DataFrame(
        [
            *item_columns(snapshot, np.r_[rated.ids, seen.ids]),
            pl.Series("rating", padded(rated.values, count, np.nan), nan_to_null=True),
            pl.Series("timestamp", padded(rated.times, count, np.nan), nan_to_null=True),
        ]
    )


def held(snapshot: Snapshot, pairs: pl.DataFrame) -> pl.DataFrame:
    data, items = snapshot.held, snapshot.by_id(pairs)["item"]
    pair = snapshot.find_users(pairs["user"]), snapshot.item_ids.find(items)
    found = data.by_user.positions(*pair)
    columns = [pl.Series("held", (found >= 0) | (data.seen.positions(*pair) >= 0))]
    for name, values in (("rating", data.by_user.values), ("timestamp", data.by_user.times)):
        if name == "rating" or data.has_times:
            cells = np.full(len(found), np.nan)
            cells[found >= 0] = values[found[found >= 0]]
            columns.append(pl.Series(name, cells, nan_to_null=True))
    return frame(columns)


def summary(snapshot: Snapshot) -> pl.DataFrame:
    model, calibration = snapshot.forecaster.model, snapshot.forecaster.calibration
    scores = calibration.scores.by_group[: Group.RARE_ITEM] if calibration else []
    feedback, risk = calibration and calibration.feedback, calibration and calibration.risk
    return (
        snapshot.ratings()
        .info()
        .with_columns(
            model=pl.lit(name_of(model)),
            settings=pl.lit(json.dumps(getattr(model, "settings", {}), default=str)),
            calibrated_on=sum(map(len, scores)),
            feedback=len(feedback.users) if feedback else 0,
            lowest_risk=pl.lit(risk.lowest if risk else None, pl.Float64),
        )
    )


def nobody(snapshot: Snapshot, count: int) -> pl.Series:
    """The `user` column for a history."""
    return snapshot.user_ids.values.new_from_index(UNKNOWN, count).alias("user")


def spelled(ids: Ids, indices: Indices, given: pl.Series) -> pl.Series:
    """Known ids as the model spells them, and the others as they were given."""
    known = ids.values[positions(indices)].alias(given.name)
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
