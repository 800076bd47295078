"""What we tell the user: errors, notices and progress."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType

log = logging.getLogger("surepick")
_overheard: ContextVar[list[str] | None] = ContextVar("overheard", default=None)


class SurepickError(ValueError):
    """Bad input. The message names the place, the value and the remedy."""


def notice(message: str) -> None:
    """Something the user should know; reaches standard error unless logging says otherwise."""
    if (kept := _overheard.get()) is None:
        log.warning("%s", message)
    else:
        kept.append(message)


def progress(message: str) -> None:
    """The stage a long job has reached."""
    if _overheard.get() is None:
        log.info("%s", message)


@contextmanager
def overheard() -> Iterator[list[str]]:
    """Collect this thread's notices in place of giving them, and drop its progress."""
    notices: list[str] = []
    before = _overheard.set(notices)
    try:
        yield notices
    finally:
        _overheard.reset(before)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers near misses; empty if there are none."""
    near = get_close_matches(word, list(choices), n=3)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that only an extra installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SurepickError(
            f"This needs the '{extra}' extra ({error.name} is missing). "
            f"In Surepick's source folder, run: pip install '.[{extra}]'"
        ) from error


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < least:
        raise SurepickError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def check_share(name: str, value: object) -> None:
    if not isinstance(value, (float, Real)) or not 0 < float(value) < 1:
        raise SurepickError(f"{name} must lie between 0 and 1, such as 0.1 or 0.9, not {value!r}.")
