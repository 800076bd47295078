"""The model file, which the service rewrites but never over someone else's newer one."""

import glob
import shutil
import tempfile
from pathlib import Path

import polars as pl

from surepick.data.writing import replacing
from surepick.messages import SurepickError
from surepick.recommender import load
from surepick.service.replay import State

Signature = tuple[int, int, int] | None


class ModelFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._prefix = f".{path.name[:40]}.saving-"
        self._tried: Signature = None
        self._ours: Signature = None
        self._milestone: object = None
        self._users = pl.Series(dtype=pl.String)

    def is_new(self) -> bool:
        return _signature(self.path) != self._tried

    def load(self) -> State:
        self._tried = _signature(self.path)
        return State.loaded(load(self.path))

    def accept(self, loaded: State) -> None:
        """The file last loaded is now the one being served."""
        self._ours, self._milestone = self._tried, loaded.milestone
        self._users = _users(loaded)

    def forgotten_in(self, loaded: State) -> list[str]:
        """Whom `surepick forget` took out. It blanks an id and leaves all others in place."""
        before, after = self._users, _users(loaded)
        same_places = after.head(len(before))
        if len(after) < len(before) or (same_places != before).any():
            return []
        blanked = before.filter(same_places.is_null()).drop_nulls()
        return blanked.filter(~blanked.is_in(after.drop_nulls().implode())).to_list()

    def load_again_later(self) -> None:
        self._tried = self._ours

    def lacks(self, state: State) -> bool:
        return state.milestone is not self._milestone or _signature(self.path) != self._ours

    def save(self, state: State) -> None:
        try:
            folder = self.path.resolve().parent
            with tempfile.TemporaryDirectory(prefix=self._prefix, dir=folder) as scratch:
                self._check_unchanged()
                written = Path(scratch, "model")
                state.bookmarked().save(written)
                signature = _signature(written)
                with replacing(self.path) as aside:
                    self._check_unchanged()
                    written.replace(aside)
        except OSError as error:
            raise SurepickError(
                f"{self.path} could not be written: {error.strerror}. "
                "Check the folder's permissions and free space."
            ) from error
        self._tried = self._ours = signature
        self._milestone, self._users = state.milestone, _users(state)

    def remove_leftovers(self) -> None:
        """A save that was killed leaves ratings where no erasure would reach them."""
        for folder in self.path.resolve().parent.glob(f"{glob.escape(self._prefix)}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _check_unchanged(self) -> None:
        if _signature(self.path) != self._ours:
            raise SurepickError(
                f"{self.path} was changed by someone else and is not being served, so it is left "
                "alone. Put a whole model file there."
            )


def _users(state: State) -> pl.Series:
    return state.recommender.ratings().user_ids.values.cast(pl.String)


def _signature(path: Path) -> Signature:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
