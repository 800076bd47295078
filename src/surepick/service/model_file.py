"""The model file, which the service rewrites but never over someone else's newer one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from filelock import Timeout

from surepick.data.writing import replacing
from surepick.messages import SurepickError
from surepick.recommender import load
from surepick.service.beside import lock_of, scratch_prefix
from surepick.service.log import Log
from surepick.service.replay import State

Signature = tuple[int, int, int] | None
_TURN_SECONDS = 5


class ModelFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._tried: Signature = None
        self._ours: Signature = None
        self._milestone: object = None
        self._users, self._position = pl.Series(dtype=pl.String), 0

    def is_new(self) -> bool:
        return _signature(self.path) != self._tried

    def load(self) -> State:
        self._tried = _signature(self.path)
        return State.loaded(load(self.path))

    def accept(self, state: State) -> None:
        """The file last loaded or saved, which holds `state`, is now the one being served."""
        self._ours, self._milestone = self._tried, state.milestone
        self._users, self._position = _users(state), state.mark.position

    def forgotten_in(self, loaded: State, log: Log) -> list[str]:
        """Whom `Recommender.forget` took out, unless the log has erased them too.

        It blanks an id and leaves all others in place.
        """
        before, after = self._users.cast(pl.String), _users(loaded).cast(pl.String)
        same_places = after.head(len(before))
        if len(after) < len(before) or (same_places != before).any():
            return []
        blanked = before.filter(same_places.is_null()).drop_nulls()
        gone = blanked.filter(~blanked.is_in(after.drop_nulls().implode()))
        return [user for user in gone if not log.has_erased(user, after=self._position)]

    def load_again_later(self) -> None:
        self._tried = self._ours

    def lacks(self, state: State) -> bool:
        return state.milestone is not self._milestone or _signature(self.path) != self._ours

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep commands from replacing the file meanwhile."""
        try:
            with lock_of(self.path).acquire(timeout=_TURN_SECONDS):
                yield
        except Timeout:
            raise SurepickError(f"A command is changing {self.path}, so it must wait.") from None
        except OSError as error:
            raise SurepickError(
                f"{self.path} could not be written: {error.strerror}. "
                "Check the folder's permissions and free space."
            ) from error

    def save(self, state: State) -> None:
        """In a `turn`. Those who take none, such as `mv`, are looked for until the last moment."""
        self._check_unchanged()
        folder = self.path.resolve().parent
        with tempfile.TemporaryDirectory(prefix=scratch_prefix(self.path), dir=folder) as scratch:
            written = Path(scratch, "model")
            state.bookmarked().save(written)
            signature = _signature(written)
            with replacing(self.path) as aside:
                self._check_unchanged()
                written.replace(aside)
        self._tried = signature
        self.accept(state)

    def _check_unchanged(self) -> None:
        if _signature(self.path) != self._ours:
            raise SurepickError(
                f"{self.path} was changed by someone else and is not being served, so it is left "
                "alone. Put a whole model file there."
            )


def _users(state: State) -> pl.Series:
    return state.recommender.user_ids.values


def _signature(path: Path) -> Signature:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
