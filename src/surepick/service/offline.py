"""A service's log, for a command that changes its model file, whether or not the service runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import polars as pl

from surepick.data.ids import id_text
from surepick.messages import SurepickError, overheard
from surepick.recommender import Recommender
from surepick.service.database import Database, Unavailable
from surepick.service.log import Log, schema_version
from surepick.service.replay import State, caught_up


class ServiceLog:
    def __init__(self, log: Log) -> None:
        self._log = log

    def levelled(self, recommender: Recommender) -> Recommender:
        """With all that was posted, none of which is then replayed over a change to this one."""
        with overheard():
            return caught_up(State.loaded(recommender), self._log).bookmarked()

    def without(self, recommender: Recommender, user: str, item: str | None) -> Recommender:
        """Erase someone, or one rating of theirs, from the log and so from every replica."""
        user, names = id_text(user), []
        if item is not None:
            finder = recommender.finder
            index = finder.find_one(item)
            posted = pl.Series(self._log.items_of(user), dtype=pl.String)  # Ids or titles.
            names = [
                str(finder.item_ids.values[index]),
                *posted.filter(finder.find(posted) == index),
            ]
        self._log.erase(user, names)
        return self.levelled(recommender)


@contextmanager
def opened(place: str) -> Iterator[tuple[str, ServiceLog | None]]:
    """The database's name, and its log if it has one. Nothing is created."""
    with closing(Database(place)) as database:
        try:
            has_log = not database.is_missing() and schema_version(database) is not None
            yield database.name, ServiceLog(Log(database)) if has_log else None
        except Unavailable as error:
            raise SurepickError(
                f"{error} The model was left as it is. Check {database.name}, and try again."
            ) from None
