"""All that a recommender holds at one moment. A change makes a new snapshot and leaves this one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from surepick.arrays import Floats, Indices, one, taken
from surepick.confidence.feedback import FEWEST_ROWS, LARGEST_BATCH
from surepick.data.catalogue import Catalogue
from surepick.data.ids import UNKNOWN, Ids
from surepick.data.interactions import Interactions
from surepick.data.naming import ItemFinder
from surepick.data.ratings import Ratings
from surepick.data.repeats import latest_of_pairs
from surepick.data.rows import Rows
from surepick.forecasting import Forecaster
from surepick.messages import SurepickError, counted, notice


@dataclass(frozen=True, eq=False)
class Snapshot:
    user_ids: Ids
    item_ids: Ids
    catalogue: Catalogue
    forecaster: Forecaster
    withheld: Rows | None = None  # Ratings that a fit with refit=False has not learned from.
    bookmark: str = ""  # How far into a service's log these ratings reach.

    @property
    def data(self) -> Interactions:
        return self.forecaster.data

    @cached_property
    def finder(self) -> ItemFinder:
        return ItemFinder(self.item_ids, self.catalogue)

    @cached_property
    def held(self) -> Interactions:
        """Every rating that we hold, learned from or not."""
        if self.withheld is None:
            return self.data
        return self.data.edited(*_entries(self.withheld), self.data.n_users)[0]

    def ratings(self) -> Ratings:
        rows, data = self.held.by_user.packed(), self.held
        entries = rows.owners(), rows.ids, rows.values, rows.times
        seen = data.seen.replaced(rows.ids[:0], Rows.empty(0), len(self.user_ids))
        return Ratings(
            self.user_ids,
            self.item_ids,
            *entries,
            seen,
            data.scale.refined(rows.values),
            self.catalogue,
        )

    def active_users(self) -> Indices:
        return np.flatnonzero(self.held.by_user.counts + self.held.seen.counts).astype(np.int32)

    def updated(self, table: pl.DataFrame) -> Snapshot:
        """With more ratings. A row with no rating is a view."""
        if table.is_empty():
            return self
        table = table.with_columns(self._named(table["item"]))
        values, times = _values_and_times(table)
        self._check(values)
        after = self._settled()._including(table)
        users, rated = after.user_ids.find(table["user"]), after.item_ids.find(table["item"])
        # A rating outranks a view, and the latest rating wins. One without a time was made now.
        order = np.where(np.isnan(values), -np.inf, np.fmin(times, np.finfo(float).max))
        rows = latest_of_pairs(users, rated, order)
        rows &= ~(times < after._times_held(users, rated))
        return after._edited(users[rows], rated[rows], values[rows], times[rows])

    def described(self, table: pl.DataFrame) -> Snapshot:
        """With an item table's changes. A row that gives a title names its item by id."""
        names = table["item"]
        if names.dtype == pl.String:
            titles = table.get_column("title", default=names.clear(len(names)))
            rows = titles.is_null().arg_true()
            names = names.clone().scatter(rows, self._named(names.gather(rows)).cast(pl.String))
        return self._described(table.with_columns(names))

    def without(self, user: int, item: int | None) -> Snapshot:
        """Without one rating or view, or without any trace of the user."""
        after = self._settled()
        items = one(item) if item is not None else after._history(user)
        nothing = np.full(len(items), np.nan)
        after = after._edited(np.full_like(items, user), items, nothing, nothing, erase=True)

        calibration = after.forecaster.calibration
        if calibration and (feedback := calibration.feedback):
            theirs = (feedback.users == user) & (item is None or feedback.items == item)
            if theirs.any():
                calibration = calibration.with_feedback(taken(feedback, ~theirs))
                after = replace(
                    after, forecaster=replace(after.forecaster, calibration=calibration)
                )
        return after if item is not None else replace(after, user_ids=after.user_ids.without(user))

    def calibrated(self, table: pl.DataFrame) -> Snapshot:
        calibration = self.forecaster.calibration
        if calibration is None:
            raise SurepickError(
                "This model was fitted on a viewing history, so it has no confidence to calibrate. "
                "Fit it on ratings that differ."
            )
        table = table.drop_nulls("rating")
        if table.is_empty():
            raise SurepickError("The feedback has no ratings. Give rows of user, item and rating.")
        values, times = _values_and_times(table)
        self._check(values)
        known = self.find_users(table["user"])
        items = self.item_ids.find(self.finder.to_ids(table["item"]))
        fresh = self.held.by_user.positions(known, items) < 0
        if not fresh.all():
            notice(
                f"Skipped {counted(int(np.count_nonzero(~fresh)), 'rating')} that the model has "
                "already learned. Calibrate on feedback before you update with it."
            )
        rows = np.flatnonzero(fresh)
        if len(rows) == 0:
            return self
        rows = rows[np.argsort(times[rows], kind="stable")][-LARGEST_BATCH:]
        # Strangers get an index, so that `forget` can find their feedback.
        user_ids = self.user_ids.including(table["user"].gather(rows))
        by_user = np.argsort(known[rows], kind="stable")
        rows, users = rows[by_user], user_ids.find(table["user"])
        # Lists are made before the sitting in which they are rated, so the times are not used.
        evidence = self.forecaster.evidence(known[rows], items[rows])
        batch = calibration.feedback_on(evidence, users[rows], values[rows])
        feedback = taken(batch, np.argsort(by_user)).after(calibration.feedback)
        if len(feedback.users) < FEWEST_ROWS:
            notice(
                f"The feedback holds {counted(len(feedback.users), 'rating')}. "
                f"It takes effect at {FEWEST_ROWS}."
            )
        forecaster = replace(self.forecaster, calibration=calibration.with_feedback(feedback))
        return self._replaced(user_ids=user_ids, forecaster=forecaster)

    def find_users(self, ids: pl.Series) -> Indices:
        """Someone known only from feedback has an id but no row, and counts as unknown."""
        users = self.user_ids.find(ids)
        return np.where(users < self.data.n_users, users, UNKNOWN)

    def find_user(self, user: object) -> int:
        index = self.user_ids.find_one(user)
        return index if index < self.data.n_users else UNKNOWN

    def _named(self, items: pl.Series) -> pl.Series:
        ids = self.finder.to_ids(items)
        self.finder.check_new(ids)
        return ids

    def _check(self, values: Floats) -> None:
        if self.data.scale.span == 0 and (values[~np.isnan(values)] != self.data.scale.low).any():
            raise SurepickError(
                "This model was fitted on a viewing history and has no scale for these ratings. "
                "Pass them as seen, or fit again with them."
            )
        self.data.scale.check(values)

    def _history(self, user: int) -> Indices:
        tables = (self.data.by_user, self.data.seen) if user < self.data.n_users else ()
        return np.concatenate([np.empty(0, np.int32), *(t.ids[t.span(user)] for t in tables)])

    def _times_held(self, users: Indices, items: Indices) -> Floats:
        times = np.full(len(users), np.nan)
        if self.data.has_times:
            rows = np.flatnonzero(users < self.data.n_users)
            found = self.data.by_user.positions(users[rows], items[rows])
            times[rows[found >= 0]] = self.data.by_user.times[found[found >= 0]]
        return times

    def _settled(self) -> Snapshot:
        """With the withheld ratings learned, as the first change to the ratings calls for."""
        if self.withheld is None:
            return self
        return replace(self, withheld=None)._edited(*_entries(self.withheld))

    def _including(self, table: pl.DataFrame) -> Snapshot:
        known = self.item_ids.find(table["item"]).all()
        after = self if known else self._described(table.select("item"))
        return after._replaced(user_ids=self.user_ids.including(table["user"]))

    def _described(self, table: pl.DataFrame) -> Snapshot:
        item_ids = self.item_ids.including(table["item"])
        items = item_ids.find(table["item"])
        catalogue = self.catalogue.grown(len(item_ids)).described(items, table)
        if catalogue is self.catalogue:
            return self
        forecaster = self.forecaster
        if catalogue.tags is not self.catalogue.tags:
            tagged = items if "tags" in table.columns else items[:0]
            retagged = np.union1d(tagged, np.arange(len(self.item_ids), len(item_ids)))
            forecaster = forecaster.retagged(catalogue, retagged.astype(np.int32))
        return replace(self, item_ids=item_ids, catalogue=catalogue, forecaster=forecaster)

    def _edited(
        self, users: Indices, items: Indices, values: Floats, times: Floats, erase: bool = False
    ) -> Snapshot:
        data, change = self.data.edited(
            users, items, values, times, len(self.user_ids), erase=erase
        )
        return self._replaced(forecaster=self.forecaster.updated(data, change))

    def _replaced(self, **changes: object) -> Snapshot:
        """For changes that leave the catalogue alone, whose title index is slow to build."""
        after = replace(self, **changes)  # type: ignore[arg-type]
        vars(after)["finder"] = self.finder
        return after


def _entries(table: Rows) -> tuple[Indices, Indices, Floats, Floats]:
    times = table.times if len(table.times) else np.full(len(table.ids), np.nan)
    return table.owners(), table.ids, table.values, times


def _values_and_times(table: pl.DataFrame) -> tuple[Floats, Floats]:
    values, times = (
        table[name].cast(pl.Float64).to_numpy(writable=True)
        if name in table.columns
        else np.full(len(table), np.nan)
        for name in ("rating", "timestamp")
    )
    return values, times
