"""A refit in another process, where it cannot slow or crash the one that serves.

The ratings travel through pipes between the two, so no file is left to hold them.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from surepick.recommender import Recommender
from surepick.service.reporting import described

_CHILD = [sys.executable, "-P", "-c", f"from {__name__} import _child; _child()"]
_NICENESS = 5  # Requests come first, yet a busy machine still finishes the refit.


class RefitFailed(Exception):
    pass


class _SteadyPickler(pickle.Pickler):
    """Copies each object's attributes first, since a request may add a cached one meanwhile."""

    def reducer_override(self, value: object) -> Any:
        if not type(value).__module__.startswith("surepick."):
            return NotImplemented
        parts = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return tuple(part.copy() if isinstance(part, dict) else part for part in parts)


def refitted(recommender: Recommender) -> Recommender:
    pipe = subprocess.PIPE
    with (
        suppress(BrokenPipeError, EOFError, pickle.UnpicklingError),
        subprocess.Popen(_CHILD, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child,
    ):
        assert child.stdin and child.stdout
        if hasattr(os, "setpriority"):
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, child.pid, _NICENESS)
        _SteadyPickler(child.stdin, pickle.HIGHEST_PROTOCOL).dump(recommender)
        child.stdin.flush()
        outcome = pickle.load(child.stdout)
        if isinstance(outcome, Recommender):
            return outcome
        raise RefitFailed(outcome)
    raise RefitFailed(f"exit code {child.returncode}, perhaps for want of memory")


def _child() -> None:
    recommender = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        outcome = recommender.refitted()
    except Exception as error:
        outcome = described(error)
    pickle.dump(outcome, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
    sys.stdout.buffer.flush()


def _end_with_parent() -> None:
    """The pipe closes however the service ends, also by SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
