"""The short way to a user's list, the request that outnumbers all others.

FastAPI takes about as long to read a query as the library takes to make the list. So a plain
request is answered from here, on the event loop, and the route gets the rest and words the errors.
"""

import re
from collections import OrderedDict
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qs

from pydantic import TypeAdapter, ValidationError

from surepick.recommender import Recommender
from surepick.results import Lists
from surepick.service.answers import rows_json
from surepick.service.live import Live
from surepick.service.shapes import ListOptions, PathId

ROUTE = "/users/{user}/recommendations"
PATH = re.compile(ROUTE.format(user="([^/]+)"))
_USER: TypeAdapter[str] = TypeAdapter(PathId)
_QUICK_N = 100
_CACHE_BYTES = 64 << 20
_BYTES_PER_ENTRY = 400


def make_lists(recommender: Recommender, options: ListOptions, **more: Any) -> Lists:
    return recommender.lists(
        n=options.n,
        risk=options.risk,
        tags=options.tag,
        fill=options.fill,
        coverage=options.coverage,
        rank_by=options.rank_by,
        **more,
    )


def list_json(recommender: Recommender, user: str, options: ListOptions) -> bytes:
    lists = make_lists(recommender, options, users=user)
    return rows_json(lists.table, reason=lists.reason)


class UserLists:
    """Answers are kept for one state alone, so none is ever stale. For the event loop only."""

    def __init__(self, live: Live) -> None:
        self._live, self._state = live, live.state
        self._bodies: OrderedDict[tuple[str, bytes], bytes] = OrderedDict()
        self._size = self.hits = 0

    def answer(self, path: str, query: bytes) -> bytes | None:
        """None for any other request."""
        if (state := self._live.state) is not self._state:
            self._state, self._bodies, self._size = state, OrderedDict(), 0
        url = path, query
        if body := self._bodies.get(url):
            self.hits += 1
            self._bodies.move_to_end(url)
            return body
        if not (match := PATH.fullmatch(path)):
            return None
        try:
            user, options = _USER.validate_python(match[1]), _options(query)
        except ValidationError:
            return None
        if options.rank_by or options.n > _QUICK_N:  # These may be slow, so they get a thread.
            return None
        body = self._bodies[url] = list_json(state.recommender, user, options)
        self._size += _size(url, body)
        while self._size > _CACHE_BYTES:
            self._size -= _size(*self._bodies.popitem(last=False))
        return body


@lru_cache(maxsize=256)
def _options(query: bytes) -> ListOptions:
    given = parse_qs(query.decode("latin-1"), keep_blank_values=True)
    return ListOptions.model_validate(
        {name: values if name == "tag" else values[-1] for name, values in given.items()}
    )


def _size(url: tuple[str, bytes], body: bytes) -> int:
    return len(url[0]) + len(url[1]) + len(body) + _BYTES_PER_ENTRY
