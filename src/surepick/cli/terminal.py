"""Standard error: notices and progress. Users' text never gets to steer the terminal."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from surepick.messages import log

# Control characters, line separators, and the marks that reverse the text after them.
_STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_STAGES = 2.0


def printable(text: str) -> str:
    """One line, with anything that a terminal would obey spelled out."""
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


def say(message: str) -> None:
    with suppress(BrokenPipeError):
        print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


class _Listener(logging.Handler):
    def __init__(self, hear: Callable[[str], None], notices: bool) -> None:
        super().__init__()
        self.hear = hear
        self.addFilter(lambda record: (record.levelno > logging.INFO) == notices)

    def emit(self, record: logging.LogRecord) -> None:
        self.hear(self.format(record))


@contextmanager
def _listening(hear: Callable[[str], None], notices: bool) -> Iterator[None]:
    listener, level = _Listener(hear, notices), log.level
    log.addHandler(listener)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(listener)
        log.setLevel(level)


def notices_shown() -> AbstractContextManager[None]:
    return _listening(say, notices=True)


@contextmanager
def progress_shown(first: str) -> Iterator[None]:
    """A spinner on a terminal. In a log, a line now and then once the job proves long."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        with (
            console.status(Text(first)) as status,
            _listening(lambda stage: status.update(Text(printable(stage))), notices=False),
        ):
            yield
        return

    last = time.monotonic()

    def now_and_then(stage: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_STAGES:
            last = time.monotonic()
            say(stage)

    with _listening(now_and_then, notices=False):
        yield
