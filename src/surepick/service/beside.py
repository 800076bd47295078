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


def default_database(model: Path) -> Path:
    return Path(f"{model}.db")


def note_database(model: Path, name: str) -> None:
    """Say where the model's log is, unless that is the usual place. `name` holds no password."""
    note, model = database_note(model), model.resolve()
    with suppress(OSError, SurepickError):  # Then no command can replace the model either.
        if "://" not in name:  # Relative, so that the folder can be moved or copied.
            name = os.path.relpath(Path(name).resolve(), model.parent)
        if name == default_database(model).name:
            note.unlink(missing_ok=True)
        else:
            with replacing(note) as aside:
                aside.write_bytes(os.fsencode(name))


def database_of(model: Path) -> str | None:
    """The one that the model was last served with, if any."""
    if (note := database_note(model)).exists():
        name = os.fsdecode(note.read_bytes())
        return name if "://" in name else str(note.parent / name)
    usual = default_database(model), default_database(model.resolve())
    return next((str(path) for path in usual if path.is_file()), None)


def database_note(model: Path) -> Path:
    return _hidden(model, "database")


def _hidden(model: Path, suffix: str) -> Path:
    model = model.resolve()
    return model.with_name(f".{model.name[:200]}.{suffix}")
