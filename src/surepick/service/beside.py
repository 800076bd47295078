"""The files beside a model that keep a service and the commands from undoing each other."""

import glob
import os
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

from surepick.data.writing import replacing
from surepick.messages import SurepickError


def lock_of(model: Path) -> BaseFileLock:
    """Whoever replaces the model holds this. The service may run as another user than a command."""
    return FileLock(_hidden(model, "lock"), mode=0o666)


def scratch_prefix(model: Path) -> str:
    return _hidden(model, "saving-").name


def remove_leftovers(model: Path) -> None:
    """A service that is killed in a save leaves ratings where no erasure would reach them."""
    for folder in model.resolve().parent.glob(f"{glob.escape(scratch_prefix(model))}*"):
        shutil.rmtree(folder, ignore_errors=True)


def default_database(model: Path) -> str:
    """The usual place, unless that would silently drop all that was posted."""
    usual = _usual(model)
    if last := abandoned_database(model, str(usual)):
        raise SurepickError(
            f"{model} was last served with the database {last}, which holds what was posted. Give "
            f"that with --database, or do without it by giving --database {usual}."
        )
    if database_of(model) and not usual.exists():
        raise SurepickError(
            f"{model} was last served with the database {usual}, which is gone. If it has moved, "
            f"give it with --database. To start an empty one, give --database {usual}."
        )
    return str(usual)


def abandoned_database(model: Path, name: str) -> str | None:
    """The one that the model was last served with, if `name` is another."""
    last = database_of(model)
    return last if last and Path(last).resolve() != Path(name).resolve() else None


def note_database(model: Path, name: str) -> None:
    """Say where the model's log is, so that a moved one is missed. `name` holds no password."""
    note = database_note(model)
    if "://" not in name:  # Relative, so that the folder can be moved or copied.
        name = os.path.relpath(Path(name).resolve(), note.parent)
    with suppress(SurepickError), replacing(note) as aside:  # A read-only folder can be served.
        aside.write_bytes(os.fsencode(name))


def database_of(model: Path) -> str | None:
    """The one that the model was last served with, if any."""
    if (note := database_note(model)).exists():
        name = os.fsdecode(note.read_bytes())
        return name if "://" in name else str(note.parent / name)
    usual = _usual(model), _usual(model.resolve())
    return next((str(path) for path in usual if path.is_file()), None)


def database_note(model: Path) -> Path:
    return _hidden(model, "database")


def _usual(model: Path) -> Path:
    return Path(f"{model}.db")


def _hidden(model: Path, suffix: str) -> Path:
    model = model.resolve()
    return model.with_name(f".{model.name[:200]}.{suffix}")
