"""A set of ratings with its ids, scale and catalogue."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surepick.arrays import Array, Floats, Indices
from surepick.data.catalogue import Catalogue
from surepick.data.ids import Ids
from surepick.data.interactions import Interactions
from surepick.data.naming import ItemFinder
from surepick.data.repeats import latest_of_pairs
from surepick.data.rows import ABSENT, Rows
from surepick.data.scale import Scale
from surepick.kernels import in_threads
from surepick.messages import notice


class Indexed(NamedTuple):
    """Rows as they were read, repeats and all, with their ids looked up."""

    user_ids: Ids
    item_ids: Ids
    users: Indices
    items: Indices
    values: Floats  # Empty if the rows are views.
    times: Floats

    @classmethod
    def of(cls, table: pl.DataFrame) -> Indexed:
        """From a clean table: user, item, and perhaps rating and timestamp."""

        def numbers(name: str) -> Floats:
            if name not in table.columns or table[name].null_count() == len(table):
                return ABSENT
            return table[name].cast(pl.Float64).to_numpy(writable=True)

        (user_ids, users), (item_ids, items) = in_threads(Ids.indexing, table["user", "item"])
        return cls(user_ids, item_ids, users, items, numbers("rating"), numbers("timestamp"))


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Distinct (user, item) ratings in the order of their file. `read_ratings` makes one."""

    user_ids: Ids
    item_ids: Ids
    users: Indices
    items: Indices
    values: Floats
    times: Floats  # Seconds since 1970, NaN where missing; empty if no rating has a time.
    seen: Rows
    scale: Scale
    catalogue: Catalogue
    source: Mapping[str, Any] = field(default_factory=dict)  # How the input was understood.

    @classmethod
    def build(
        cls,
        table: pl.DataFrame,
        items: pl.DataFrame | None = None,
        seen: pl.DataFrame | None = None,
        scale: tuple[float, ...] | None = None,
    ) -> Ratings:
        """From clean tables: (user, item, rating, optional timestamp), items, and (user, item)."""
        if table.is_empty() and seen is not None:
            table, seen = seen["user", "item"], None
        return cls.of(Indexed.of(table), scale).extended(items, seen)

    @classmethod
    def of(cls, rows: Indexed, scale: tuple[float, ...] | None = None) -> Ratings:
        """Each pair once, with no item described."""
        rated = slice(len(rows.values))  # Views lose their repeats in `_with_seen`.
        jobs: list[Callable[[], Any]] = [
            lambda: Scale.of(rows.values, scale),
            lambda: latest_of_pairs(rows.users[rated], rows.items[rated], rows.times),
        ]
        found, latest = in_threads(lambda job: job(), jobs)
        catalogue = Catalogue.blank().grown(len(rows.item_ids))
        ratings = cls(*rows, Rows.empty(len(rows.user_ids)), found, catalogue)
        if len(rows.values) == 0:
            return ratings.take(np.empty(0, np.int32))._with_seen(rows.users, rows.items)
        merged = len(ratings) - np.count_nonzero(latest)
        if merged == 0:
            return ratings
        told = "1 repeated rating was" if merged == 1 else f"{merged:,} repeated ratings were"
        notice(f"{told} merged: the latest wins.")
        return ratings.take(latest)

    def extended(self, items: pl.DataFrame | None, seen: pl.DataFrame | None) -> Ratings:
        """With more views and item descriptions. Every id keeps its index."""
        ratings = self
        if items is not None:
            ids = self.item_ids.including(items["item"])
            catalogue = self.catalogue.grown(len(ids)).described(ids.find(items["item"]), items)
            ratings = replace(self, item_ids=ids, catalogue=catalogue)
        if seen is None:
            return ratings
        viewed = ItemFinder(ratings.item_ids, ratings.catalogue).to_ids(seen["item"])
        user_ids = ratings.user_ids.including(seen["user"])
        item_ids = ratings.item_ids.including(viewed)
        catalogue = ratings.catalogue.grown(len(item_ids))
        ratings = replace(ratings, user_ids=user_ids, item_ids=item_ids, catalogue=catalogue)
        return ratings._with_seen(user_ids.find(seen["user"]), item_ids.find(viewed))

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        facts = self.info().row(0, named=True)
        return "<Ratings: {ratings:,} by {users:,} users on {items:,} items>".format(**facts)

    def take(self, rows: Array) -> Ratings:
        """Some of the ratings, by mask or position, with the same ids, scale and catalogue."""
        return replace(
            self,
            users=self.users[rows],
            items=self.items[rows],
            values=self.values[rows],
            times=self.times[rows] if len(self.times) else ABSENT,
        )

    def interactions(self, seed: int = 0) -> Interactions:
        """The ratings as a model sees them."""
        by_user = Rows.of(self.users, self.items, len(self.user_ids), self.values, self.times)
        tags, names = self.catalogue.tags, self.catalogue.tag_names
        return Interactions(by_user, self.seen, tags, names, self.scale, seed)

    def to_polars(self) -> pl.DataFrame:
        """Columns user, item, rating and, if there are times, timestamp in seconds."""
        columns = {
            "user": self.user_ids.take(self.users),
            "item": self.item_ids.take(self.items),
            "rating": pl.Series(self.values),
        }
        if len(self.times):
            columns["timestamp"] = pl.Series(self.times, nan_to_null=True)
        return pl.DataFrame(columns)

    def view_table(self) -> pl.DataFrame:
        """Columns user and item, of what was seen and not rated."""
        seen = self.seen.packed()
        users, items = self.user_ids.take(seen.owners()), self.item_ids.take(seen.ids)
        return pl.DataFrame({"user": users, "item": items})

    def pick_table(self) -> pl.DataFrame:
        """The ratings, and then the views with a null rating."""
        return pl.concat([self.to_polars(), self.view_table()], how="diagonal")

    def item_table(self) -> pl.DataFrame:
        """What the catalogue says of each item, and null where it only holds the default."""
        catalogue = self.catalogue
        tags = [catalogue.tags_of(item) or None for item in range(len(catalogue))]
        return catalogue.details.with_columns(
            item=self.item_ids.values,
            tags=pl.Series(tags, dtype=pl.List(pl.String)),
            available=pl.Series(catalogue.available).replace(True, None),
        ).drop_nulls("item")

    def info(self) -> pl.DataFrame:
        """One row of counts, the scale, and how the input was understood."""
        values = pl.Series(self.values)
        facts = {
            "ratings": len(self),
            "users": np.count_nonzero(np.bincount(self.users)),
            "items": np.count_nonzero(np.bincount(self.items)),
            "min": values.min(),
            "max": values.max(),
            "mean": values.mean(),
            "step": self.scale.step,
            "like": self.scale.like if self.scale.span else None,
            "seen": int(self.seen.counts.sum()),
            "catalogue": len(self.catalogue) - 1,
            "tags": len(self.catalogue.tag_names),
            "timestamps": len(self.times) > 0,
        }
        return pl.DataFrame([{**facts, **self.source}])

    def _with_seen(self, users: Indices, items: Indices) -> Ratings:
        users, items = np.r_[self.seen.owners(), users], np.r_[self.seen.packed().ids, items]
        distinct = latest_of_pairs(users, items, ABSENT)
        users, items = users[distinct], items[distinct]
        unrated = Rows.of(self.users, self.items, len(self.user_ids)).positions(users, items) < 0
        return replace(self, seen=Rows.of(users[unrated], items[unrated], len(self.user_ids)))
