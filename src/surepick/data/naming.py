"""Items by id, by title or by an outside id. Where a name could mean two items, it means none."""

from __future__ import annotations

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from surepick.arrays import Indices
from surepick.data.catalogue import Catalogue
from surepick.data.ids import UNKNOWN, Ids, as_ids
from surepick.data.outside_ids import imdb_ids, isbns
from surepick.data.titles import TitleIndex
from surepick.messages import SurepickError

_MOST_SPELLCHECKED = 20  # In one update. Each takes a search of all titles.

# Finders come and go with every update, while the catalogue mostly stays.
_indexes: WeakKeyDictionary[Catalogue, TitleIndex] = WeakKeyDictionary()


class ItemFinder:
    def __init__(self, item_ids: Ids, catalogue: Catalogue) -> None:
        self.item_ids, self.catalogue = item_ids, catalogue

    @cached_property
    def columns(self) -> list[pl.Series]:
        """Every item's `item` and, where the catalogue has titles, `title`."""
        ids = self.item_ids.values.alias("item")
        return [ids, self.catalogue.details["title"]] if self.catalogue.has_titles else [ids]

    def find_one(self, name: object) -> int:
        """The item with this id, or else this title."""
        if item := self.item_ids.find_one(name):
            return item
        text, items = str(name).encode(errors="replace").decode(), []
        if isinstance(name, str) and self.catalogue.has_titles:
            items = self._titled(text)
        if len(items) != 1:
            raise SurepickError(self._why_none(text, items))
        return items[0]

    def find(self, names: pl.Series) -> Indices:
        """Each name's item, or `UNKNOWN`. A bare number is an id, never the film "300"."""
        items = self.item_ids.find(names)
        if names.dtype.is_numeric() or items.all() or not self.catalogue.has_titles:
            return items
        rows = np.flatnonzero(items == UNKNOWN)
        missed = names.gather(rows).cast(pl.String)
        titles = _possible_titles(missed)
        if len(titles):
            found = missed.replace_strict(titles, self.by_title(titles), default=UNKNOWN)
            items[rows] = found.to_numpy()
        return items

    def to_ids(self, names: pl.Series) -> pl.Series:
        """Ids in place of titles, where a name could also be the id of a new item.

        Among text ids, "dune" is not the film Dune: a title must be verbatim or have a space.
        """
        if names.dtype != pl.String or self.item_ids.find(names).all():
            return names
        items = self.find(names)
        ids = self.item_ids.take(items)
        if ids.dtype == pl.String:
            verbatim = self.catalogue.details["title"].gather(items).eq_missing(names)
            ids = ids.zip_with(verbatim | _spaced(names), names)
        return as_ids(ids.cast(pl.String).fill_null(names)).alias(names.name)

    def check_new(self, ids: pl.Series) -> None:
        """A shared or mistyped title must not become an item. `ids` come from `to_ids`."""
        if ids.dtype != pl.String or not self.catalogue.has_titles:
            return
        unknown, held = self.item_ids.find(ids) == UNKNOWN, self.item_ids.values
        if not unknown.any():
            return
        new = _possible_titles(ids.filter(unknown))
        if held.dtype == pl.String:
            new = new.filter(_spaced(new))
        if new.is_empty():
            return
        suspects = new.gather(self._titles.matches(new)["row"].sort()).to_list()
        if not (suspects or (held.dtype == pl.String and _spaced(held).any())):
            first = new.filter(_spaced(new)).head(_MOST_SPELLCHECKED)
            suspects = [name for name in first if self._titles.near(name, 1)]
        if suspects:
            raise SurepickError(
                f"{self._why_none(suspects[0], self._titled(suspects[0]))} "
                "If it is the id of a new item, add that with a title first."
            )

    def by_title(self, titles: pl.Series, years: pl.Series | None = None) -> Indices:
        matches = self._titles.matches(titles, years).unique("row", keep="none")
        items = np.full(len(titles), UNKNOWN, np.int32)
        items[matches["row"].to_numpy()] = matches["item"].to_numpy()
        return items

    def outside_ids(self, kind: str) -> pl.Series:
        """Each item's "imdb" id or "isbn": from the catalogue, or its own id if that is one."""
        held, ids = self.catalogue.details[kind], self.item_ids.values.cast(pl.String)
        if held.null_count() < len(held):
            return held
        pattern, spelled = _OWN_IDS[kind]
        return spelled(ids.set(~ids.str.contains(pattern).fill_null(False), None))

    def by_outside_id(self, kind: str, ids: pl.Series) -> Indices:
        held = pl.DataFrame({"id": self.outside_ids(kind)}).with_row_index("item").drop_nulls()
        held = held.unique("id", keep="none")
        items = ids.replace_strict(held["id"], held["item"], default=UNKNOWN, return_dtype=pl.Int32)
        return items.to_numpy(writable=True)

    def search(self, text: str, n: int) -> Indices:
        """Up to `n` items for a search box, best first; near misses if nothing holds the words."""
        if n < 1:
            return np.empty(0, np.int32)
        items = self._titles.containing(text, n)
        if exact := self.item_ids.find_one(text):
            items = [exact, *(item for item in items if item != exact)]
        return np.array((items or self._titles.near(text, n))[:n], np.int32)

    def suggestions(self, text: str) -> list[str]:
        if not self.catalogue.has_titles and self.item_ids.values.dtype.is_integer():
            return []
        items = self._titles.near(text, 3) or self._titles.containing(text, 3)
        return [self.label(item) for item in items]

    def label(self, item: int) -> str:
        """The title, with its year, or else the id."""
        title, year = (self.catalogue.details[name][item] for name in ("title", "year"))
        if title is None:
            return str(self.item_ids.values[item])
        return title if year is None or f"({year})" in title else f"{title} ({year})"

    def _titled(self, text: str) -> list[int]:
        return sorted(self._titles.matches(pl.Series([text]))["item"])

    def _why_none(self, text: str, items: list[int]) -> str:
        if items:
            choices = " or ".join(
                f"{self.label(item)!r} (id {self.item_ids.values[item]!r})" for item in items[:8]
            )
            return f"{text[:200]!r} could be {choices}. Give the year or the id."
        near = " or ".join(map(repr, self.suggestions(text)))
        remedy = f"Did you mean {near}?" if near else "Give an item's id or title."
        return f"There is no item {text[:200]!r}. {remedy}"

    @property
    def _titles(self) -> TitleIndex:
        """Where there are no titles, ids serve, since people often use titles as ids."""
        if (index := _indexes.get(self.catalogue)) is None:
            details = self.catalogue.details
            titles = details["title"] if self.catalogue.has_titles else self.item_ids.values
            index = _indexes[self.catalogue] = TitleIndex(titles, details["year"])
        return index


def _spaced(names: pl.Series) -> pl.Series:
    return names.str.contains(r"\S \S")


def _possible_titles(names: pl.Series) -> pl.Series:
    names = names.unique(maintain_order=True).drop_nulls()
    return names.filter(~names.str.contains(r"^\s*-?\d+(?:\.0)?\s*$"))


_OWN_IDS = {"imdb": (r"^tt\d{7,8}$", imdb_ids), "isbn": (r"^(?:97[89])?\d{9}[\dXx]$", isbns)}
