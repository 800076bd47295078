"""Running a command line, and how it ends."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

import typer

from surepick.cli.app import app
from surepick.cli.terminal import notices_shown, say
from surepick.messages import SurepickError

_CRASHED = 1
BAD_INPUT = 2
INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main() -> NoReturn:
    """The entry point of a process of our own."""
    sys.unraisablehook = _stop_if_interrupted
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a title's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # More are slow to start, and we use ours.
    # Loading the libraries makes many lasting objects. Searching them for garbage, and taking them
    # apart at the end, would be a third of a short command's time. Their exit handlers still run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    code = _CRASHED
    atexit.register(lambda: os._exit(code))
    code = run(sys.argv[1:])
    with suppress(OSError):  # `run` has dealt with it.
        sys.stdout.flush()
    sys.exit(code)


def run(words: Sequence[str]) -> int:
    """Run one command line in this process, and return its exit code."""
    command = typer.main.get_command(app)
    try:
        with (
            notices_shown(),
            command.make_context("surepick", list(words) or ["--help"]) as context,
        ):
            command.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    except BrokenPipeError:  # The reader has all that it wants, as `head` does.
        pass
    except KeyboardInterrupt:
        return INTERRUPTED
    except (SurepickError, typer.TyperException, OSError, MemoryError) as error:
        say(f"Error: {_described(error, words)}")
        return BAD_INPUT
    return 0


def _described(error: Exception, words: Sequence[str]) -> str:
    if isinstance(error, typer.TyperException):
        problem = " ".join(error.format_message().split())
        flags = getattr(getattr(error, "param", None), "opts", ())
        values = [value for flag, value in pairwise(words) if flag in flags]
        if values and values[-1] not in problem:
            problem = problem.replace("Invalid value", f"Invalid value {values[-1]!r}", 1)
        command = getattr(getattr(error, "ctx", None), "command_path", "surepick")
        return f"{problem}{'' if problem.endswith(('.', '?')) else '.'} See `{command} --help`."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer ratings, a lower rank or a larger machine."
    return str(error)


def _stop_if_interrupted(lost: sys.UnraisableHookArgs) -> None:
    """Ctrl-C inside one of the compiler's callbacks would be printed and then ignored."""
    if lost.exc_type is KeyboardInterrupt:
        os._exit(INTERRUPTED)
    sys.__unraisablehook__(lost)
