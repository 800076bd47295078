"""Anything that a user may pass, as a table."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from surepick.data import named_sets
from surepick.data.reading.files import File, Folder, open_bytes, open_path
from surepick.data.reading.formats import file_table
from surepick.data.reading.memory import memory_table
from surepick.data.reading.table import Table, listed, shown
from surepick.messages import SurepickError

# What MovieLens and MovieTweetings call their files.
RATING_FILES = ("ratings.csv", "ratings.dat", "u.data", "rating.csv", "ratings.txt", "ratings.tsv")
ITEM_FILES = ("movies.csv", "movies.dat", "u.item", "movie.csv", "items.csv")


def opened(source: Any) -> Any:
    """A path, a named set or a stream as a `File` or a `Folder`; anything else as it is."""
    if isinstance(source, str) and source in named_sets.SETS and not Path(source).exists():
        source = named_sets.fetch(source)
    if isinstance(source, str) and "://" in source:
        raise SurepickError(
            "An address is read only as a database, with --query (query= in Python). "
            "If it is a file, download it first."
        )
    if isinstance(source, str | os.PathLike):
        return open_path(Path(source))
    if hasattr(type(source), "read"):
        content = source.read()
        content = content.encode(errors="replace") if isinstance(content, str) else content
        return open_bytes(str(getattr(source, "name", "The input")), content)
    return source


def chosen(source: Any, file_names: Collection[str]) -> Any:
    """Like `opened`, but of a folder, the file with one of these names or else its only one."""
    source = opened(source)
    if isinstance(source, Folder):
        return file_in(source, file_names) or only_file(source, file_names)
    return source


def table_of(
    source: Any,
    file_names: Collection[str] = (),
    extra_names: Collection[str] = (),
    may_be_list: bool = False,
) -> Table:
    source = chosen(source, file_names)
    if isinstance(source, File):
        return file_table(source, extra_names, may_be_list)
    return memory_table(source)


def file_in(folder: Folder, names: Collection[str]) -> File | None:
    present = {name.lower().removesuffix(".gz"): name for name in folder.files}
    return next((folder.get(present[name]) for name in names if name in present), None)


def only_file(folder: Folder, expected: Collection[str]) -> File:
    names = [name for name in folder.files if not name.upper().startswith(("README", "LICEN"))]
    if len(names) == 1:
        return folder.files[names[0]]()
    lacks = f" has none of {', '.join(expected)}, and" if expected else ""
    holds = listed([shown(name) for name in sorted(names)]) or "no file"
    raise SurepickError(f"{folder.name}{lacks} holds {holds}. Give the one file to read.")
