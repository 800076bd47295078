"""One person's ratings, given by id or by title, for someone the model has never seen."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surepick.arrays import Floats, Indices
from surepick.data.exports import Entries, export_entries, history_times, or_else
from surepick.data.ids import UNKNOWN
from surepick.data.naming import ItemFinder
from surepick.data.outside_ids import imdb_ids, isbns
from surepick.data.ratings import Ratings
from surepick.data.reading.columns import Roles, assign, named, require, unused
from surepick.data.reading.files import File, Folder, open_bytes
from surepick.data.reading.formats import file_table, text_table
from surepick.data.reading.limits import MOST_UPLOAD
from surepick.data.reading.memory import has_keys, is_pandas, memory_table, series_of
from surepick.data.reading.names import ROLE_OF, plain_name
from surepick.data.reading.sources import only_file, opened
from surepick.data.reading.table import Part, Table, listed, shown
from surepick.data.reading.times import looks_like_times
from surepick.data.reading.values import read_ids, read_numbers, read_text, read_years
from surepick.data.scale import Scale
from surepick.messages import SurepickError, notice

_MOST_NAMED = 10


class History(NamedTuple):
    items: Indices  # Distinct and ascending.
    values: Floats  # On the model's scale; NaN for an item that was merely seen.
    times: Floats  # NaN where unknown.
    unmatched: list[str]


def read_history(source: Any, finder: ItemFinder, scale: Scale) -> History:
    """From {item: rating or None}, a list of items, pairs or records, a table, or a file.

    Only `source` itself can be a path; text inside it never is.
    """
    if is_pandas(source) and source.ndim == 1:
        _check_series(source)
    if isinstance(source, Mapping) and _holds_ratings(source):
        history = _merged([_from_mapping(source, finder, scale)])
    else:
        source = source.pick_table() if isinstance(source, Ratings) else opened(source)
        if isinstance(source, File | Folder):
            tables = [file_table(file, may_be_list=True) for file in _files(source)]
        else:
            tables = [memory_table(source, "The history")]
        history = _merged([_from_table(table, finder, scale) for table in tables])
    if history.unmatched:
        notice(_unmatched(history.unmatched, finder))
    return history


def read_uploaded_history(
    content: bytes, filename: str, finder: ItemFinder, scale: Scale
) -> History:
    """From a stranger's file: text or a zip of it, as other formats unpack without limit."""
    name = "".join(filter(str.isprintable, filename))[-100:] or "The upload"
    files = _files(open_bytes(name, content, MOST_UPLOAD))
    tables = [text_table(file, may_be_list=True) for file in files]
    return _merged([_from_table(table, finder, scale) for table in tables])


def _files(source: File | Folder) -> list[File]:
    """Of Letterboxd's zip, the films watched and the films rated."""
    if isinstance(source, File):
        return [source]
    files = [file for name in ("watched.csv", "ratings.csv") if (file := source.get(name))]
    return files or [only_file(source, ("ratings.csv", "watched.csv"))]


def _check_series(series: Any) -> None:
    """`pd.Series({1: 5, 2: 3})` could be two ratings, or what is left of a list of items."""
    counted = series.index.to_list() == list(range(len(series)))
    of_items = ROLE_OF.get(plain_name(str(series.name))) in ("item", "title", "id")
    if not (of_items or counted or has_keys(series)):
        raise SurepickError(
            "The history is a Series that could hold items, or ratings by item. "
            "Give its to_list() or its to_dict()."
        )


def _holds_ratings(source: Mapping[Any, Any]) -> bool:
    """As opposed to columns."""
    return not source or not all(
        hasattr(value, "__len__") and not isinstance(value, str | Mapping)
        for value in source.values()
    )


def _from_mapping(source: Mapping[Any, Any], finder: ItemFinder, scale: Scale) -> Entries:
    names = list(source)
    values = _plain_ratings(source.values(), scale)
    if values is None:
        values = np.array([_rating(*entry, scale) for entry in source.items()], np.float64)
    items = finder.item_ids.find_each(names)
    if not items.all():
        items = finder.find(series_of([str(name) for name in names]))
    return Entries(names, items, values, np.full(len(items), np.nan))


def _plain_ratings(given: Collection[Any], scale: Scale) -> Floats | None:
    """All at once, in the usual case that every one is a number on the scale."""
    if not {int, float}.issuperset(map(type, given)):
        return None
    if not all(scale.low <= value <= scale.high for value in set(given)):
        return None
    return np.fromiter(given, np.float64, len(given))


def _rating(name: object, value: Any, scale: Scale) -> float:
    if value is None:
        return math.nan
    try:
        if isinstance(value, bool) and (scale.low, scale.high) != (0, 1):
            raise TypeError
        rating = float(value)
    except (TypeError, ValueError, OverflowError):
        raise SurepickError(
            f"The history gives {shown(name)} the rating {shown(value)}, which is not a number. "
            "Give a number, or none for an item that was only seen."
        ) from None
    if rating < scale.low or rating > scale.high:
        raise SurepickError(
            f"The history, at {shown(name)}: {_outside(scale).format(shown(value))}"
        )
    return rating


def _outside(scale: Scale) -> str:
    if scale.span == 0:
        return "the rating {} means nothing to a model of views alone. List the items, unrated."
    ends = f"{scale.low:g} to {scale.high:g}"
    return f"the rating {{}} is outside the model's scale, {ends}. Rescale it."


def _from_table(table: Table, finder: ItemFinder, scale: Scale) -> Entries:
    if table.width == 0:
        return _from_mapping({}, finder, scale)
    if (entries := export_entries(table, finder, scale)) is not None:
        return entries
    roles, part = _roles(table), table.whole()
    if "user" in roles and (users := read_ids(part, roles["user"]).n_unique()) > 1:
        raise SurepickError(f"{table.name} holds {users:,} users. A history is one person's.")
    names, items = _items(part, roles, finder)
    part.refuse(names.is_null(), names, "there is no item. Fill it in or remove the row.")
    values = np.full(len(items), np.nan)
    if "rating" in roles:
        given = read_numbers(part, roles["rating"])
        outside = ~given.is_between(scale.low, scale.high)
        part.refuse(outside, part.column(roles["rating"]), _outside(scale))
        values = given.to_numpy()
    return Entries(names.to_list(), items, values, history_times(part, roles.get("timestamp")))


def _roles(table: Table) -> Roles:
    order = ["item", "rating", "timestamp"]
    timed = [looks_like_times(column) for column in table.sample.get_columns()[:3]]
    if table.width == 2 and timed[1]:
        order.remove("rating")
    elif table.width == 4 or (table.width == 3 and not timed[2] and table.sample[:, 2].count()):
        order.insert(0, "user")
    wanted = ("user", "item", "rating", "timestamp", "title", "year", "imdb", "isbn")
    roles = assign(table, wanted, order, stand_ins=() if named(table, "title") else ("id",))
    if not {"title", "imdb", "isbn"} & set(roles):
        require(table, roles, ("item",))
    spare = [at for at in unused(table, roles) if _is_numeric(table.sample.to_series(at))]
    if spare and "rating" not in roles and not named(table, "id"):
        raise SurepickError(
            f"{table.name} has no column named as the rating. If it is "
            f"{shown(table.label(spare[0]))}, head that column 'rating'; if not, remove it."
        )
    return roles


def _is_numeric(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype.is_numeric()
    return column.str.contains(r"^\s*-?\d+(?:[.,]\d+)?\s*$").all()


def _items(part: Part, roles: Roles, finder: ItemFinder) -> tuple[pl.Series, Indices]:
    """Each row's name, and its item by the first of its names that is known."""
    items = np.full(len(part.cells), UNKNOWN, np.int32)
    names = pl.Series([None] * len(items), dtype=pl.String)
    years = read_years(part, roles["year"]) if "year" in roles else None
    for role in (role for role in ("item", "imdb", "isbn", "title") if role in roles):
        text = read_ids(part, roles[role]) if role == "item" else read_text(part, roles[role])
        if role in ("imdb", "isbn"):
            found = finder.by_outside_id(role, imdb_ids(text) if role == "imdb" else isbns(text))
        elif role == "item" and (years is None or text.dtype != pl.String):
            found = finder.find(text)
        else:
            by_id = finder.item_ids.find(text)
            if role == "title":  # The film "300" is not item 300.
                by_id[text.str.contains(r"^\d+$").fill_null(False).to_numpy()] = UNKNOWN
            found = or_else(by_id, finder.by_title(text, years))
        items = or_else(items, found)
        names = text.cast(pl.String).fill_null(names)
    return names, items


def _merged(lists: list[Entries]) -> History:
    """Each item once: a rating beats a view, then the later time, then the later row."""
    names, items, values, times = lists[0]
    for more in lists[1:]:
        names, items = names + more.names, np.append(items, more.items)
        values, times = np.append(values, more.values), np.append(times, more.times)
    order = items.argsort()
    ordered = items[order]
    if len(items) and ordered[0] != UNKNOWN and (ordered[1:] != ordered[:-1]).all():
        return History(ordered, values[order], times[order], [])
    order = np.lexsort((np.where(np.isnan(times), -np.inf, times), ~np.isnan(values), items))
    ordered = items[order]
    last = np.append(ordered[1:] != ordered[:-1], True)[: len(order)]
    kept = order[last & (ordered != UNKNOWN)]
    unmatched = dict.fromkeys(str(names[row]) for row in np.flatnonzero(items == UNKNOWN))
    return History(items[kept], values[kept], times[kept], list(unmatched))


def _unmatched(names: list[str], finder: ItemFinder) -> str:
    told = [shown(name) for name in names]
    for at, name in enumerate(names[:_MOST_NAMED]):
        if near := finder.suggestions(name):
            told[at] += f" (did you mean {' or '.join(map(shown, near))}?)"
    count = "1 item" if len(names) == 1 else f"{len(names):,} items"
    return f"{count} in the history had no clear match: {listed(told, _MOST_NAMED)}."
