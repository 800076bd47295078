"""Tables that describe items."""

from dataclasses import replace
from typing import Any

import polars as pl

from surepick.data.outside_ids import imdb_ids, isbns
from surepick.data.reading.columns import (
    ITEM_STAND_INS,
    Columns,
    Roles,
    assign,
    given_names,
    named,
    present,
    require,
)
from surepick.data.reading.files import File
from surepick.data.reading.formats import file_table
from surepick.data.reading.names import KINDS_OF_ITEM, plain_name
from surepick.data.reading.sources import ITEM_FILES, chosen, table_of
from surepick.data.reading.table import Part, Table
from surepick.data.reading.tags import flagged_tags, is_flag_column, listed_tags, tags_by_item
from surepick.data.reading.values import read_flags, read_ids, read_text, read_years
from surepick.messages import SurepickError, notice

# The 0/1 columns of MovieLens 100K's u.item, for a copy that has no u.genre beside it.
_ML_100K_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
_READERS = {
    "title": lambda part, at: read_text(part, at).str.normalize("NFC"),
    "year": read_years,
    "imdb": lambda part, at: imdb_ids(read_text(part, at)),
    "isbn": lambda part, at: isbns(read_text(part, at)),
    "available": read_flags,
}


def item_table(source: Any, columns: Columns | None = None) -> pl.DataFrame:
    """One row per item: item, and any of title, year, imdb, isbn, available and tags.

    Where an item has several rows, its tags are pooled and otherwise its last value wins.
    """
    source, columns = chosen(source, ITEM_FILES), columns or {}
    file = source if isinstance(source, File) else None
    table = table_of(source, extra_names=given_names(columns))
    if table.width == 0:
        return pl.DataFrame(schema={"item": pl.Int64})
    items = _read(_titled(table, columns) if table.header else _headed(table, file), columns)
    links = file.beside("links.csv") if file and "imdb" not in items.columns else None
    if links and "movieId" in (table.header or ()):
        return _with_links(items, file_table(links))
    if "imdb" not in items.columns and _are_imdb_ids(items["item"], table):
        return items.with_columns(imdb=imdb_ids(items["item"]))
    return items


def _titled(table: Table, columns: Columns) -> Table:
    """Beside a column of ids, one of words that is headed "movie" or "product" is the title."""
    header = table.header or []
    nouns = [at for at, name in enumerate(header) if plain_name(name) in KINDS_OF_ITEM]
    if len(nouns) != 1 or named(table, "title") or header[nouns[0]] in columns.values():
        return table
    column = table.sample.to_series(nouns[0])
    # A column with a digit in every cell holds codes, and then "id" may only number the rows.
    worded = column.dtype == pl.String and not column.str.contains(r"^\S*\d\S*$").all()
    if worded and (named(table, "id") or named(table, "item", nouns)):
        return replace(table, header=[*header[: nouns[0]], "title", *header[nouns[0] + 1 :]])
    return table


def _headed(table: Table, file: File | None) -> Table:
    """The table with the header that it would have had."""
    sample = table.sample
    first_flag = table.width
    while first_flag > 1 and is_flag_column(sample.to_series(first_flag - 1)):
        first_flag -= 1
    n_flags = table.width - first_flag
    if n_flags > 1:
        genres = file.beside("u.genre") if file else None
        names = file_table(genres).whole().column(0).to_list() if genres else []
        if len(names) != n_flags and (first_flag, n_flags) == (5, 19):
            names = _ML_100K_GENRES.split()
        if len(names) != n_flags:
            names = [f"tag {number + 1}" for number in range(n_flags)]
        return replace(table, header=["item", "title", *[""] * first_flag][:first_flag] + names)

    def holds(position: int, pattern: str) -> pl.Series:
        return read_text(
            Part(table.name, sample, lambda row: "near the top"), position
        ).str.contains(pattern)

    header = ["item", "title", "tags"]
    if table.width == 2 and sample.dtypes[1] == pl.Boolean:
        header = ["item", "available"]
    elif table.width == 2:
        repeats = sample.to_series(0).n_unique() < len(sample)
        if sample.dtypes[1].is_nested() or repeats or holds(1, r"\|").any():
            header = ["item", "tags"]
    elif table.width > 2 and not sample.dtypes[2].is_nested() and holds(2, r"^\d{4}$").all():
        header = ["item", "title", "year", "tags"]
    if any(column.null_count() < len(column) for column in sample.get_columns()[len(header) :]):
        raise SurepickError(
            f"{table.name} has {table.width} columns and no header, so it is not clear which is "
            "which. Add a header with item and any of title, year, tags and available."
        )
    return replace(table, header=(header + [""] * table.width)[: table.width])


def _read(table: Table, columns: Columns) -> pl.DataFrame:
    details = {role: name for role, name in columns.items() if role not in ("item", "user")}
    roles = assign(table, (*_READERS, *({"tags"} & set(details))), (), details)
    own = present(table, columns, ("item",))
    roles |= assign(table, ("item",), (), own, ("id", *ITEM_STAND_INS))
    require(table, roles, ("item",))
    part = table.whole()
    ids = read_ids(part, roles["item"])
    if ids.has_nulls():
        first = part.place(ids.is_null().arg_true()[0])
        notice(
            f"{table.name}: {ids.null_count():,} row(s) with no item were skipped, from {first}."
        )
    cells = {role: read(part, roles[role]) for role, read in _READERS.items() if role in roles}
    items = pl.DataFrame({"item": ids, **cells}).drop_nulls("item")
    repeats = items["item"].n_unique() < len(items)
    if repeats:
        items = items.group_by("item", maintain_order=True).agg(pl.all().drop_nulls().last())
    pairs = _tag_pairs(table, part, roles, "tags" in details, repeats and "title" not in roles)
    if not pairs:
        return items
    return items.join(tags_by_item(pl.concat(pairs), ids), "item", "left", maintain_order="left")


def _tag_pairs(
    table: Table, part: Part, roles: Roles, by_option: bool, one_to_a_row: bool
) -> list[pl.DataFrame]:
    if by_option:
        return [listed_tags(part, roles["tags"], one_to_a_row)] if "tags" in roles else []
    if lists := named(table, "tags"):
        return [listed_tags(part, at, one_to_a_row) for at in lists]
    spare = (at for at in range(table.width) if at not in roles.values())
    flags = [
        at for at in spare if table.header and table.header[at] and is_flag_column(part.column(at))
    ]
    return [flagged_tags(part, flags, [table.label(at) for at in flags])] if flags else []


def _with_links(items: pl.DataFrame, links: Table) -> pl.DataFrame:
    if not (named(links, "item") and named(links, "imdb")):
        return items
    ids = _read(links, {}).select(pl.col("item").cast(pl.String).alias("key"), "imdb")
    keyed = items.with_columns(key=pl.col("item").cast(pl.String))
    return keyed.join(ids, "key", "left", maintain_order="left").drop("key")


def _are_imdb_ids(ids: pl.Series, table: Table) -> bool:
    """MovieTweetings names films by their IMDb number."""
    if ids.dtype != pl.String:
        return False
    prefix = "(?:tt)?" if table.body and table.body.separator == "::" else "tt"
    return ids.str.contains(rf"^{prefix}\d{{7,8}}$").all()
