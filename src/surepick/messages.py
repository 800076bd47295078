"""What we tell the user: errors, notices and progress."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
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
