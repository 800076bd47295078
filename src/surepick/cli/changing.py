"""Changing a model file, in turn with other commands and in step with its service."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import surepick
from surepick.cli import files
from surepick.cli.loading import load
from surepick.cli.terminal import say
from surepick.messages import SurepickError, require

if TYPE_CHECKING:
    from surepick.service.offline import ServiceLog


@dataclass
class Change:
    recommender: surepick.Recommender
    log: ServiceLog | None = None  # Only if the served file itself is being replaced.


@contextmanager
def changing(
    model: str, output: str | None, database: str | None, *inputs: str | None
) -> Iterator[Change]:
    """The model, with all that was posted to its service. It is saved if all goes well."""
    from surepick.service.beside import database_of

    target = files.model_target(model, output, *inputs)
    written = Path(target).expanduser()
    served = written if database_of(written) else Path(model)
    with files.turn_at(target), _log_of(served, database) as log:
        change = Change(load(model))
        if log is not None:
            change.recommender = log.levelled(change.recommender)
            change.log = log if served.resolve() == written.resolve() else None
        before = _counts(change.recommender)
        yield change
        change.recommender.save(target)
    counts = [
        f"{name} {count:,} ({count - before[name]:+,})"
        for name, count in _counts(change.recommender).items()
        if count != before[name]
    ]
    say(f"Saved {target}. Now held: {', '.join(counts)}." if counts else f"Saved {target}.")


def _counts(recommender: surepick.Recommender) -> dict[str, int]:
    facts = recommender.info().row(0, named=True)
    return {name: facts[name] for name in ("ratings", "users", "seen", "catalogue", "feedback")}


@contextmanager
def _log_of(model: Path, database: str | None) -> Iterator[ServiceLog | None]:
    from surepick.service.beside import database_note, database_of

    place, note = database or database_of(model), database_note(model)
    if place is None:
        yield None
        return
    remedy = "Give the service's with --database." + (
        f" If {model} is no longer served, delete {note}." if note.exists() else ""
    )
    if database is None and "://" in place:  # The note has no password.
        raise SurepickError(
            f"{model} is served with the database {place}, which could undo this change. {remedy}"
        )
    require("sqlalchemy", "serve")
    from surepick.service.offline import opened

    with opened(place) as (name, log):
        if log is None and (database or note.exists()):
            raise SurepickError(f"There is no service's log in the database {name}. {remedy}")
        yield log
