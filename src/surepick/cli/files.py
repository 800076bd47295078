"""Care for the user's files: outputs are checked early, and changes to a model take turns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import surepick
from surepick.cli.terminal import say
from surepick.messages import SurepickError

if TYPE_CHECKING:
    import polars as pl

Inputs = Iterable[str | None]


class _WouldWork(Exception):
    """Abandons a trial write once the writer has accepted the path."""


def check_output(path: str, inputs: Inputs) -> None:
    from surepick.data.writing import replacing

    _check_not_read(path, inputs)
    with suppress(_WouldWork), replacing(path):
        raise _WouldWork


def check_table_output(path: str, inputs: Inputs) -> None:
    from surepick.data.writing import write_table

    def no_rows() -> Iterator[pl.DataFrame]:
        yield from ()
        raise _WouldWork

    _check_not_read(path, inputs)
    with suppress(_WouldWork):
        write_table(no_rows(), path)


def check_model_output(path: str, inputs: Inputs) -> None:
    from surepick.archive import is_model_file

    check_output(path, inputs)
    target = Path(path).expanduser()
    if target.exists() and target.stat().st_size and not is_model_file(target):
        raise SurepickError(
            f"{path} exists and is not a model, so it was left alone. "
            "Choose another name, or delete it first."
        )


def model_target(model: str, output: str | None, *inputs: str | None) -> str:
    """Where a changed model will go."""
    if output is not None:
        check_model_output(output, inputs)
        return output
    if not Path(model).expanduser().is_file():
        surepick.load(model)  # Says what is wrong, before there is any talk of writing.
    check_output(model, ())
    return model


@contextmanager
def turn_at(path: str) -> Iterator[None]:
    """Keep other commands and a service from replacing a model that we have read."""
    target = Path(path).expanduser()
    if not target.exists():  # Nobody can be changing it, and a lock file would be left behind.
        yield
        return
    from filelock import Timeout

    from surepick.service.beside import lock_of, remove_leftovers

    lock = lock_of(target)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        say(f"Waiting for another command or a service to finish with {path}.")
        lock.acquire()
    try:
        remove_leftovers(target)
        yield
    finally:
        lock.release()


def _check_not_read(path: str, inputs: Inputs) -> None:
    target = Path(path).expanduser()
    if target.exists() and any(file.exists() and target.samefile(file) for file in _read(inputs)):
        raise SurepickError(
            f"{path} is an input of this command, and would be lost. Choose another name."
        )


def _read(inputs: Inputs) -> Iterator[Path]:
    from surepick.data.reading.sources import ITEM_FILES, RATING_FILES

    for name in filter(None, inputs):
        path = Path(name).expanduser()
        if not path.is_dir():
            yield path
            continue
        inside = list(path.iterdir())
        usual = (*RATING_FILES, *ITEM_FILES, "links.csv", "watched.csv", "diary.csv")
        yield from [file for file in inside if file.name.lower() in usual] or inside
