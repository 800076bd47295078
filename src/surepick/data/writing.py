"""Tables as CSV, JSON and Parquet, and files that appear whole or not at all."""

import os
import secrets
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import polars as pl

from surepick.messages import SurepickError

# What a spreadsheet makes of a long id. The reader refuses it, unless it is marked as text.
ROUNDED_ID = r"\d[.,]\d+E\+\d\d$"
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Text that
# already has such apostrophes gets one more, so that the reader can always take one off.
FORMULA = rf"'*(?:[\s=+\-@＝＋－＠]|{ROUNDED_ID})"


def csv_text(table: pl.DataFrame) -> str:
    return _for_spreadsheets(table).write_csv()


def json_text(table: pl.DataFrame) -> str:
    """A list of objects. NaN and infinity become null."""
    return table.write_json()


def write_table(
    tables: pl.DataFrame | Iterable[pl.DataFrame], path: str | os.PathLike[str]
) -> None:
    """Write by extension. Tables from an iterable share a schema, and are held one at a time."""
    write = _WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise SurepickError(f"{path} has no known format. End it with {', '.join(_WRITERS)}.")
    with replacing(path) as aside:
        rest = iter([tables] if isinstance(tables, pl.DataFrame) else tables)
        write(chain([next(rest, pl.DataFrame())], rest), aside)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path that, if all goes well, replaces `path` and keeps its permissions."""
    target = Path(os.path.realpath(Path(path).expanduser()))  # A link stays a link.
    aside = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        if not target.parent.is_dir():
            raise SurepickError(f"The folder {Path(path).parent} does not exist. Create it first.")
        if target.exists() and not target.is_file():
            raise SurepickError(f"{path} is a folder or a device. Give the name of a file.")
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        aside.touch(0o666 if mode is None else mode | 0o600, exist_ok=False)
        try:
            yield aside
            _flush(aside, os.O_RDWR)
            if mode is not None:
                aside.chmod(mode)
            aside.replace(target)
        finally:
            aside.unlink(missing_ok=True)
        if os.name == "posix" and os.access(target.parent, os.R_OK):
            _flush(target.parent, os.O_RDONLY)
    except OSError as error:
        raise SurepickError(
            f"{path} could not be written: {error.strerror or error}. "
            "Check the folder's permissions and free space."
        ) from error


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    def cells(column: pl.Series) -> pl.Series:
        if column.dtype == pl.List:
            column = column.cast(pl.List(pl.String)).list.join("|")
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            return _escaped(column.cast(pl.String))
        return column

    names = _escaped(pl.Series(table.columns, dtype=pl.String))
    return pl.DataFrame({name: cells(column) for name, column in zip(names, table, strict=True)})


def _escaped(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^({FORMULA})", "'$1")


def _write_csv(tables: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb", buffering=0) as stream:
        for number, table in enumerate(tables):
            _for_spreadsheets(table).write_csv(stream, include_header=number == 0)


def _write_json(tables: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8") as stream:
        stream.write("[")
        for number, table in enumerate(table for table in tables if len(table)):
            stream.write("," * (number > 0) + json_text(table)[1:-1])
        stream.write("]\n")


def _write_json_lines(tables: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb", buffering=0) as stream:
        for table in tables:
            table.write_ndjson(stream)


def _write_parquet(tables: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to Parquet, so the pieces wait on disk and are then streamed in."""
    with tempfile.TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        pieces: list[pl.LazyFrame] = []
        for table in tables:
            piece = Path(folder, str(len(pieces)))
            table.write_ipc(piece, compression="lz4")
            pieces.append(pl.scan_ipc(piece, glob=False))
        with path.open("wb", buffering=0) as stream:
            pl.concat(pieces, how="vertical_relaxed").sink_parquet(stream)


_WRITERS: dict[str, Callable[[Iterable[pl.DataFrame], Path], None]] = {
    ".csv": _write_csv,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
