"""The state being served, and the one thread that stores changes and follows other replicas."""

import copy
import json
import queue
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace

from surepick.messages import SurepickError
from surepick.recommender import Recommender
from surepick.service import changes
from surepick.service.database import Unavailable
from surepick.service.log import Kind, Log, Rating
from surepick.service.replay import State, caught_up
from surepick.service.reporting import described, logger

_POLL_SECONDS = 0.2
_MOST_WAITING = 1000
_ROWS_PER_COMMIT = 10_000
_REFIT_SHARE = 0.05
_REFIT_FEWEST = 1000


@dataclass(frozen=True)
class Write:
    kind: Kind
    ratings: Sequence[Rating] = ()
    body: str = ""  # For an erasure, the user.
    done: Future[int] = field(default_factory=Future)  # Gives its position in the log.


class Live:
    def __init__(self, state: State, log: Log) -> None:
        self.state, self.log = state, log
        self.ready, self.stopping = threading.Event(), threading.Event()
        self.database_up = True
        self._unreadable = False  # Whether the last attempt to read the log failed.
        self._writes: queue.Queue[Write] = queue.Queue(_MOST_WAITING)
        self._changing = threading.Lock()
        self._refit_every = _REFIT_FEWEST

    def submit(self, write: Write) -> Future[int]:
        """Done once the change is both committed and being served."""
        try:
            self._writes.put_nowait(write)
        except queue.Full:
            raise Unavailable("Too many changes are waiting to be stored.") from None
        return write.done

    def adopt(self, state: State, instead_of: object = None) -> bool:
        """Serve another model, unless the origin `instead_of` is no longer the one served."""
        state = caught_up(state, self.log)
        if state.to_refit is None:  # A stop may have cut one short.
            state = state.asking_refit(self.log.last_refit())
        _warm_up(state.recommender)
        size = state.recommender.info()["ratings"].item()
        state = caught_up(state, self.log)
        with self._changing:
            if instead_of not in (None, self.state.origin):
                return False
            self.state = caught_up(state, self.log)
            self._refit_every = max(_REFIT_FEWEST, round(_REFIT_SHARE * size))
        return True

    def run(self) -> None:
        while not (self.ready.is_set() or self.stopping.is_set()):
            try:
                self.adopt(self.state)
                self.ready.set()
            except Unavailable as error:
                self._unreadable = True
                self._note_database(error)
                self.stopping.wait(1)
        while not self.stopping.is_set():
            writes = self._waiting()
            with self._changing:
                ratings = [write for write in writes if write.kind == Kind.RATINGS]
                others = [[write] for write in writes if write.kind != Kind.RATINGS]
                for together in filter(None, [ratings, *others]):
                    self._answer(together)
                self._follow()

    def _waiting(self) -> list[Write]:
        """Ratings that arrive during one commit share the next."""
        writes, rows = list[Write](), 0
        with suppress(queue.Empty):
            while rows < _ROWS_PER_COMMIT:
                write = self._writes.get(block=not writes, timeout=_POLL_SECONDS)
                if write.done.set_running_or_notify_cancel():
                    writes.append(write)
                    rows += len(write.ratings)
        return writes

    def _answer(self, writes: list[Write]) -> None:
        try:
            ratings = [row for write in writes for row in write.ratings]
            position = self._store(replace(writes[0], ratings=ratings))
        except Exception as error:
            if isinstance(error, Unavailable):
                self._note_database(error)
            elif len(writes) > 1:  # One client's mistake must not fail another's ratings.
                for write in writes:
                    self._answer([write])
                return
            for write in writes:
                write.done.set_exception(error)
        else:
            self._note_database(None)
            for write in writes:
                write.done.set_result(position)
            self._refit_if_due()

    def _store(self, write: Write) -> int:
        """A change is tried on a copy first, so that the log gets only what the model accepts."""
        before, ratings = self.state, write.ratings
        tried, milestone = copy.copy(before.recommender), before.milestone
        if write.kind == Kind.RATINGS:
            ratings = changes.with_promises(tried, changes.outdating(tried, ratings))
            changes.learn(tried, ratings)
        elif write.kind == Kind.ITEMS:
            changes.describe(tried, json.loads(write.body))
        elif write.kind == Kind.ERASURE and tried.user_ids.find_one(write.body):
            tried.forget(write.body)
            milestone = object()

        if write.kind == Kind.ERASURE:
            follows, entry = self.log.erase(write.body)
        else:
            follows, entry = self.log.append(write.kind, write.body, ratings)
        if follows != before.mark:
            self.state = caught_up(before, self.log)
        else:
            after = replace(before, recommender=tried, mark=entry.mark, milestone=milestone)
            self.state = after.asking_refit(entry.position) if write.kind == Kind.REFIT else after
        return entry.position

    def _follow(self) -> None:
        try:
            self.state = caught_up(self.state, self.log)
        except Unavailable as error:
            self._unreadable = True
            self._note_database(error)
        else:
            if self._unreadable:  # A full disk can be read, so reading alone proves nothing.
                self._note_database(None)
            self._unreadable = False

    def _refit_if_due(self) -> None:
        """A refit is an entry, so that every replica fits on the same ratings."""
        state = self.state
        if state.mark.position - max(state.fitted, state.refit_asked) >= self._refit_every:
            with suppress(Unavailable):
                self._store(Write(Kind.REFIT))

    def _note_database(self, error: Unavailable | None) -> None:
        if error and self.database_up:
            logger.error("%s Changes are refused until it can.", error)
        elif not (error or self.database_up):
            logger.info("The database takes changes again.")
        self.database_up = error is None


def _warm_up(recommender: Recommender) -> None:
    """Run what requests will run, so that none of them waits for a kernel or an index."""
    scratch, nobody = copy.copy(recommender), "nobody in particular"
    items = [str(item) for item in scratch.finder.item_ids.values.drop_nulls().head(1)]
    rating = scratch.scale.like if scratch.scale.span else None
    rows = [Rating(nobody, item, rating, None, time.time(), True, None) for item in items]
    history = dict.fromkeys(items, rating)
    for step in (
        lambda: scratch.search(nobody),
        lambda: scratch.lists(nobody),
        lambda: [scratch.similar(item) for item in items],
        lambda: changes.learn(scratch, changes.with_promises(scratch, rows)),
        lambda: scratch.lists(nobody, risk=0.2, fill=True),
        lambda: scratch.lists(history=history),
        lambda: [scratch.explain(nobody, item) for item in items],
    ):
        try:
            step()
        except SurepickError as error:  # Not every model can do everything.
            logger.debug("Warming up met %s", described(error))
