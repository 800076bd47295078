"""The files in which Letterboxd, IMDb and Goodreads hand people their own ratings."""

from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import polars as pl

from surepick.arrays import Floats, Indices
from surepick.data.ids import UNKNOWN
from surepick.data.naming import ItemFinder
from surepick.data.outside_ids import imdb_ids, isbns
from surepick.data.reading.names import plain_name
from surepick.data.reading.table import Part, Table
from surepick.data.reading.times import TimeColumn
from surepick.data.reading.values import read_numbers, read_text, read_years
from surepick.data.scale import Scale
from surepick.messages import SurepickError


class Entries(NamedTuple):
    """A history as it was given: an item may be unknown, or be there twice."""

    names: list[str]
    items: Indices
    values: Floats
    times: Floats


def export_entries(table: Table, finder: ItemFinder, scale: Scale) -> Entries | None:
    """None if the table is no such export."""
    positions = {plain_name(name): at for at, name in enumerate(table.header or ())}
    for marks, read in _SITES:
        if marks <= set(positions):
            return read(_Export(table.whole(), positions), finder, scale)
    return None


def history_times(part: Part, position: int | None) -> Floats:
    """Dates that could be read two ways are left out: a history does well enough without."""
    times = TimeColumn("date")
    if position is not None:
        times.add(part, position)
    if position is None or times.doubtful:
        return np.full(len(part.cells), np.nan)
    return times.seconds().to_numpy(writable=True)


class _Export(NamedTuple):
    part: Part
    positions: dict[str, int]

    def text(self, name: str) -> pl.Series:
        if name in self.positions:
            return read_text(self.part, self.positions[name])
        return pl.Series([None] * len(self.part.cells), dtype=pl.String)

    def years(self, name: str) -> pl.Series:
        if name in self.positions:
            return read_years(self.part, self.positions[name])
        return self.text(name).cast(pl.Int32)

    def times(self, *names: str) -> Floats:
        """From the first of the columns that has one."""
        times = np.full(len(self.part.cells), np.nan)
        for name in names:
            times = np.where(
                np.isnan(times), history_times(self.part, self.positions.get(name)), times
            )
        return times

    def ratings(self, name: str, low: float, high: float, scale: Scale) -> Floats:
        """On the model's scale; NaN where there is none, which a 0 also means on these sites."""
        if name not in self.positions:
            return np.full(len(self.part.cells), np.nan)
        given = read_numbers(self.part, self.positions[name])
        problem = (
            f"the rating {{}} is outside this export's scale, {low:g} to {high:g}. Correct it."
        )
        self.part.refuse((given != 0) & ~given.is_between(low, high), self.text(name), problem)
        values: Floats = np.where(given.to_numpy() == 0, np.nan, given.to_numpy())
        if scale.high == high and scale.low <= low:
            return values
        stretched = scale.low + (values - low) / (high - low) * scale.span
        return np.clip(stretched.round(9), scale.low, scale.high)


def _entries(
    titles: pl.Series,
    years: pl.Series,
    items: Indices,
    values: Floats,
    times: Floats,
    kept: pl.Series,
) -> Entries:
    names = titles.fill_null("(no title)") + (" (" + years.cast(pl.String) + ")").fill_null("")
    rows = kept.fill_null(False).to_numpy()
    return Entries(names.filter(rows).to_list(), items[rows], values[rows], times[rows])


def or_else(items: Indices, others: Indices) -> Indices:
    return np.where(items == UNKNOWN, others, items)


def _letterboxd(export: _Export, finder: ItemFinder, scale: Scale) -> Entries:
    if PurePath(export.part.name).name == "watchlist.csv":
        raise SurepickError(
            f"{export.part.name} lists films not yet seen. Give ratings.csv, or the whole zip."
        )
    titles, years = export.text("name"), export.years("year")
    values, times = export.ratings("rating", 0.5, 5, scale), export.times("watcheddate", "date")
    items = finder.by_title(titles, years)
    # There, only a film that is not yet out lacks a year, so it is not its older namesake.
    dated = finder.catalogue.details["year"].gather(items).is_not_null()
    dated |= finder.catalogue.details["title"].gather(items).str.contains(r"\(\d{4}\)$")
    items[(years.is_null() & dated).fill_null(False).to_numpy()] = UNKNOWN
    return _entries(titles, years, items, values, times, titles.is_not_null())


def _imdb(export: _Export, finder: ItemFinder, scale: Scale) -> Entries:
    titles, years, ids = export.text("title"), export.years("year"), imdb_ids(export.text("const"))
    namesakes = finder.by_title(titles, years)
    namesakes = or_else(namesakes, finder.by_title(export.text("originaltitle"), years))
    # A namesake with another IMDb id is another film, and episodes and games borrow films' names.
    other = finder.outside_ids("imdb").gather(namesakes) != ids
    no_film = export.text("titletype").str.contains("(?i)episode|game|podcast")
    namesakes[(other | no_film).fill_null(False).to_numpy()] = UNKNOWN
    items = or_else(finder.by_outside_id("imdb", ids), namesakes)
    values = export.ratings("yourrating", 1, 10, scale)
    rated = pl.Series(~np.isnan(values))  # The rest are from a watchlist.
    return _entries(titles.fill_null(ids), years, items, values, export.times("daterated"), rated)


def _goodreads(export: _Export, finder: ItemFinder, scale: Scale) -> Entries:
    titles, years = export.text("title"), export.years("originalpublicationyear")
    items = np.full(len(titles), UNKNOWN, np.int32)
    for column in ("isbn13", "isbn"):
        items = or_else(items, finder.by_outside_id("isbn", isbns(export.text(column))))
    editions = export.years("yearpublished")
    for spelling in (titles, titles.str.replace(r"\s*\([^()]*#[^()]*\)$", "")):  # Less its series.
        for year in (years.fill_null(editions), editions.fill_null(years)):
            items = or_else(items, finder.by_title(spelling, year))
    values = export.ratings("myrating", 1, 5, scale)
    shelves = export.text("exclusiveshelf").str.to_lowercase()
    known = pl.Series(~np.isnan(values)) | shelves.is_in(["read", "currently-reading"])
    return _entries(titles, years, items, values, export.times("dateread", "dateadded"), known)


_SITES = (
    ({"letterboxduri", "name"}, _letterboxd),
    ({"const", "yourrating"}, _imdb),
    ({"myrating", "title", "exclusiveshelf"}, _goodreads),
    ({"myrating", "title", "bookid", "author"}, _goodreads),
)
