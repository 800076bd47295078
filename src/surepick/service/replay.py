"""The recommender that follows from a model file and the log up to some place."""

from __future__ import annotations

import copy
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from surepick.recommender import Recommender
from surepick.service import changes
from surepick.service.database import Unavailable
from surepick.service.log import Entry, Kind, Log, Mark, Rating
from surepick.service.reporting import described, logger

ROWS_AT_ONCE = 100_000  # More than any one entry holds.
# Entry by entry, replicas agree to the last digit. A longer backlog is learned in parts, so that
# feedback still meets a model that knows most of what came before it.
_FEW_ENTRIES, _FEW_ROWS, _PARTS = 200, 20_000, 20

Row = TypeVar("Row")


@dataclass(frozen=True, eq=False)
class State:
    """Its recommender is never changed, so one request sees one moment."""

    recommender: Recommender
    mark: Mark
    fitted: int  # The position at which it was last refitted.
    refit_asked: int = 0
    to_refit: State | None = None  # As it was when a refit was last asked for, until that is done.
    skipped: int = 0
    # Each of these is an identity: of the model file that this state comes from, and of the last
    # erasure or refit, which are what a model file must not lack.
    origin: object = field(default_factory=object)
    milestone: object = field(default_factory=object)

    @classmethod
    def loaded(cls, recommender: Recommender) -> State:
        position, token, fitted = json.loads(recommender.bookmark or '[0, "", 0]')
        return cls(recommender, Mark(position, token), fitted)

    def bookmarked(self) -> Recommender:
        recommender = copy.copy(self.recommender)
        recommender.bookmark = json.dumps([*self.mark, self.fitted])
        return recommender

    def asking_refit(self, position: int) -> State:
        if position <= self.fitted:
            return self
        asked = replace(self, refit_asked=position, to_refit=None)
        return replace(asked, to_refit=asked)


def caught_up(state: State, log: Log) -> State:
    head = log.head()
    if head == state.mark:
        return state
    if not log.has(state.mark):
        logger.warning("The model has followed another log, so this one is replayed in full.")
        state = State(state.recommender, Mark(), 0, origin=state.origin, milestone=state.milestone)
    while state.mark.position < head.position:
        entries, ratings = log.after(state.mark.position, ROWS_AT_ONCE)
        if not entries:
            raise Unavailable(f"The database has lost the rows after {state.mark.position}.")
        is_short = len(entries) <= _FEW_ENTRIES and len(ratings) <= _FEW_ROWS
        size = 1 if is_short else math.ceil(len(entries) / _PARTS)
        for start in range(0, len(entries), size):
            group = entries[start : start + size]
            positions = range(state.mark.position + 1, group[-1].position + 1)
            state = _applied(state, group, [ratings[at] for at in positions if at in ratings])
    return state


def _applied(state: State, entries: Sequence[Entry], ratings: Sequence[Rating]) -> State:
    """What this model cannot take, such as ratings stored under another scale, is left out."""
    recommender = copy.copy(state.recommender)
    # An erasure deletes the person's earlier rows, so any of theirs that are here came after it.
    erasures = [entry.body for entry in entries if entry.kind == Kind.ERASURE]
    if erasures and changes.erase(recommender, erasures):
        state = replace(state, milestone=object())

    def describe(bodies: Sequence[str]) -> None:
        changes.describe(recommender, [row for body in bodies for row in json.loads(body)])

    skipped = _failures(describe, [entry.body for entry in entries if entry.kind == Kind.ITEMS])
    low, high = recommender.scale.low, recommender.scale.high
    fitting = [
        row
        for row in ratings
        if row.rating is None or (isinstance(row.rating, float) and low <= row.rating <= high)
    ]
    skipped += len(ratings) - len(fitting)
    skipped += _failures(lambda rows: changes.learn(recommender, rows), fitting)

    mark = entries[-1].mark
    if skipped:
        logger.warning(
            "%d stored rows up to position %d do not fit this model and are left out.",
            *(skipped, mark.position),
        )
    state = replace(state, recommender=recommender, mark=mark, skipped=state.skipped + skipped)
    refits = [entry.position for entry in entries if entry.kind == Kind.REFIT]
    return state.asking_refit(refits[-1]) if refits else state


def _failures(change: Callable[[Sequence[Row]], None], rows: Sequence[Row]) -> int:
    """Make the change with every row that it accepts, and count the others."""
    try:
        if rows:
            change(rows)
    except (MemoryError, OSError, ImportError):  # The machine is at fault, not the rows.
        raise
    except Exception as error:
        if len(rows) == 1:
            logger.debug("A stored row failed with %s", described(error))
            return 1
        half = len(rows) // 2
        return _failures(change, rows[:half]) + _failures(change, rows[half:])
    return 0
