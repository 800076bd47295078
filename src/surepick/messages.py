"""What we tell the user: errors, notices and progress."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType

log = logging.getLogger("surepick")


class SurepickError(ValueError):
    """Bad input. The message names the place, the value and the remedy."""


def notice(message: str) -> None:
    """Something the user should know; reaches standard error unless logging says otherwise."""
    log.warning("%s", message)


def progress(message: str) -> None:
    """The stage a long job has reached."""
    log.info("%s", message)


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
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SurepickError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def check_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise SurepickError(f"{name} must lie between 0 and 1, such as 0.1 or 0.9, not {value!r}.")
