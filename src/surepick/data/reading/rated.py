"""Tables of ratings, and of views."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import polars as pl

from surepick.data.ids import as_ids
from surepick.data.ratings import Ratings
from surepick.data.reading.columns import (
    RATING_ROLES,
    Columns,
    Roles,
    assign,
    checked,
    given_names,
    option,
    present,
    require,
    unused,
)
from surepick.data.reading.names import says_total
from surepick.data.reading.pairs import NO_PAIRS, positional, read_rows
from surepick.data.reading.sources import RATING_FILES, table_of
from surepick.data.reading.table import Part, Table, listed, shown
from surepick.data.reading.times import looks_like_times
from surepick.messages import SurepickError, notice

Bounds: TypeAlias = tuple[float, ...] | None

_MOST_PLACES = 3  # That a notice names.


def rating_table(source: Any, columns: Columns | None = None) -> pl.DataFrame:
    """User, item, rating and perhaps timestamp, in the order given and with repeats kept.

    The rating is null throughout if the table holds only users and items.
    """
    if isinstance(source, Ratings):
        return source.to_polars()
    columns = checked(columns)
    table = table_of(source, RATING_FILES, given_names(columns))
    rows, _ = read_rated(table, rating_roles(table, columns), columns)
    return rows if "rating" in rows.columns else rows.with_columns(rating=pl.lit(None, pl.Float64))


def view_table(source: Any, columns: Columns | None = None) -> pl.DataFrame:
    """User and item. `columns` is the ratings' option, and serves where this table shares it."""
    if isinstance(source, Ratings):
        return source.pick_table().select("user", "item")
    columns = checked(columns)
    table, ids = table_of(source, RATING_FILES, given_names(columns)), ("user", "item")
    if table.width == 0:
        return NO_PAIRS
    roles = assign(table, ids, ids, present(table, columns, ids))
    require(table, roles, ids)
    return read_rated(table, roles, columns)[0]


def rating_roles(table: Table, columns: Columns) -> Roles:
    """Only the user and the item, if the table is a viewing history."""
    if table.width == 0:
        return {}
    roles = assign(table, RATING_ROLES, positional(table), columns)
    require(table, roles, ("user", "item"), has_option=True)
    if table.header is None and table.body and not {"user", "item"} & set(columns):
        _check_numbering(table)
    spare = unused(table, roles)
    if table.header is None and spare and not {"user", "item", "rating"} <= set(columns):
        raise SurepickError(
            f"{table.name} has {table.width} columns and no header, so it is not clear which is "
            f"which. Add a header, or give the positions of user, item and rating, as in "
            f"{option('rating', '3')}."
        )
    if spare and "rating" not in roles and "rating" not in columns:
        raise SurepickError(
            f"{table.name} has no column named as the rating. If it is one of "
            f"{listed([shown(table.label(at)) for at in spare])}, say so with "
            f"{option('rating', table.label(spare[0]) if len(spare) == 1 else 'NAME')}. If these "
            f"are views or purchases with no rating, give {option('rating', 'none')}."
        )
    return roles if "rating" in roles else {role: roles[role] for role in ("user", "item")}


def read_rated(
    table: Table, roles: Roles, columns: Columns, bounds: Bounds = None
) -> tuple[pl.DataFrame, int]:
    """A column for each role, and how many rows were skipped, with a notice, for lacking one."""
    if not roles:
        return NO_PAIRS, 0
    gaps = _Gaps()

    def check(part: Part, piece: pl.DataFrame) -> None:
        gaps.note(part, piece)
        if bounds and "rating" in roles:
            problem = (
                f"the rating {{}} is outside the scale {bounds[0]:g} to {bounds[1]:g}. "
                "Correct it, or widen the scale (--scale, or scale= in Python)."
            )
            inside = piece["rating"].is_between(bounds[0], bounds[1])
            part.refuse(~inside, part.column(roles["rating"]), problem)

    rows = read_rows(table, roles, check, columns)
    gaps.tell(table.name)
    kept = rows.drop_nulls(list(gaps.counts)) if gaps.counts else rows
    if (table.body or table.format == "workbook") and _ends_in_total(kept):
        notice(f"{table.name}: the last row is a total and was skipped.")
        kept = kept.head(-1)
    if len(kept) < len(rows):  # A skipped row may have been all that made the ids text.
        kept = kept.with_columns(as_ids(kept["user"]), as_ids(kept["item"]))
    return kept, len(rows) - len(kept)


class _Gaps:
    """For each role, how many rows lack it and where the first few are. A row counts once."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = defaultdict(int)
        self.places: dict[str, list[str]] = defaultdict(list)

    def note(self, part: Part, piece: pl.DataFrame) -> None:
        counted = pl.Series([False])
        for column in (column for column in piece if column.has_nulls()):
            rows = (column.is_null() & ~counted).arg_true()
            counted = column.is_null() | counted
            if len(rows):
                self.counts[column.name] += len(rows)
                places = self.places[column.name]
                places += map(part.place, rows.head(_MOST_PLACES - len(places)))

    def tell(self, name: str) -> None:
        for role, count in self.counts.items():
            rest = f" and {count - _MOST_PLACES:,} more" if count > _MOST_PLACES else ""
            has, was = ("has", "was") if count == 1 else ("have", "were")
            notice(
                f"{name}: {', '.join(self.places[role])}{rest} {has} no {role} and {was} skipped."
            )


def _ends_in_total(rows: pl.DataFrame) -> bool:
    """A spreadsheet's sum or mean of the ratings, which would otherwise pass for one of them."""
    if len(rows) < 3 or "rating" not in rows.columns:
        return False
    if not (says_total(rows["user"][-1]) or says_total(rows["item"][-1])):
        return False
    above, last = rows["rating"].head(-1).to_numpy(), rows["rating"][-1]
    return bool(min(abs(last - above.sum()), abs(last - above.mean())) < 0.051)


def _check_numbering(table: Table) -> None:
    """pandas numbers the rows and unnamed columns that it saves, which then look like data."""

    def counts(cells: Sequence[str | None]) -> bool:
        return len(cells) > 2 and list(cells) == [str(number) for number in range(len(cells))]

    if len(table.sample) and counts([cell for cell in table.sample.row(0) if cell]):
        what = "the first row, 0, 1, 2, could be a rating or the columns' numbers"
    elif (
        table.width == 4
        and counts(table.sample.to_series(0).to_list())
        and not any(map(looks_like_times, table.sample[:, 2:]))
    ):
        what = "the first column, 0, 1, 2, could be the users or the rows' numbers"
    else:
        return
    raise SurepickError(
        f"{table.name}: {what}. Give it a header that names the columns, such as user,item,rating."
    )
