"""Where rows go: standard output or a file."""

from __future__ import annotations

import io
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from surepick.cli import files, tables
from surepick.cli.terminal import printable
from surepick.messages import SurepickError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Destination:
    format: str
    path: str | None

    @classmethod
    def checked(cls, format: str | None, path: str | None, *inputs: str | None) -> Destination:
        """Made before the work starts, so that a bad path costs no time."""
        if path is not None:
            if format is not None and not Path(path).suffix.lower().startswith(f".{format}"):
                raise SurepickError(
                    f"--format {format} does not match -o {path}. "
                    "The file's extension decides its format, so leave --format out."
                )
            files.check_table_output(path, inputs)
        return cls(format or "table", path)

    @property
    def is_for_people(self) -> bool:
        return self.path is None and self.format == "table"

    def write(self, *parts: pl.DataFrame) -> None:
        self.stream(parts)

    def stream(self, parts: Iterable[pl.DataFrame]) -> None:
        """The parts of one table, held one at a time."""
        from surepick.data.writing import write_table

        if self.path is not None:
            write_table(parts, self.path)
            return
        pieces = {"table": _table_text, "csv": _csv_text, "json": _json_text}[self.format](parts)
        for piece in pieces:
            show(piece, for_programs=self.format != "table")


def show(text: str, for_programs: bool = False) -> None:
    """Programs get UTF-8 with every character intact. People get what their terminal can show."""
    if sys.stdout.isatty():
        text = "\n".join(map(printable, text.split("\n")))
    if for_programs and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    sys.stdout.write(text)
    sys.stdout.flush()


def _table_text(parts: Iterable[pl.DataFrame]) -> Iterator[str]:
    screen = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    for part in parts:
        yield "".join(f"{line}\n" for line in tables.lines(part, screen))


def _csv_text(parts: Iterable[pl.DataFrame]) -> Iterator[str]:
    from surepick.data.writing import csv_text

    for number, part in enumerate(parts):
        yield csv_text(part).removeprefix(csv_text(part.clear()) if number else "")


def _json_text(parts: Iterable[pl.DataFrame]) -> Iterator[str]:
    from surepick.data.writing import json_text

    before = "["
    for part in filter(len, parts):
        yield before + json_text(part)[1:-1]
        before = ","
    yield "[]\n" if before == "[" else "]\n"
