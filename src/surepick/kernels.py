"""How compiled code is declared and spread over threads.

Every kernel is serial and releases the GIL, and threads come from one ordinary pool. Numba's own
pool can abort when two threads enter it at once, and would double the time to compile.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from surepick.messages import log

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Result = TypeVar("Result")

KERNELS: list[Any] = []
CHECKING = False
_entries: dict[Any, Any] = {}
_local = threading.local()
_limiting = threading.Lock()
_blas_limits: list[Any] = []


def kernel(function: Function) -> Function:
    """Compile on first use, with exact floating-point arithmetic."""
    return _compiled(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered into vector instructions. NaN still works."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compiled(function: Function, fastmath: bool | set[str]) -> Function:
    # Inlined, or a caller's re-optimised copy would round unlike the one that was just compiled.
    options = {"fastmath": fastmath, "forceinline": bool(fastmath)}
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        _say_once("No folder can hold compiled code. Set NUMBA_CACHE_DIR to start faster.")
    KERNELS.append(compiled)
    return cast(Function, compiled)


def unchecked(compiled: Function) -> Function:
    """A kernel without Numba's check of its arguments, once it has a signature.

    For named tuples of arrays, that check takes as long as one user's work. So this is only for
    arrays that we have made or checked, and a test runs every query with `CHECKING` on.
    """
    if CHECKING:
        return compiled
    if compiled not in _entries:
        for overload in cast(Any, compiled).overloads.values():
            _entries[compiled] = overload.entry_point
    return _entries.get(compiled, compiled)  # type: ignore[no-any-return]


def in_threads(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """`work` on each task, in order. Inside such work, further calls stay on their thread."""
    tasks = list(tasks)
    if len(tasks) < 2 or getattr(_local, "serial", False):
        return [work(task) for task in tasks]
    return list(_pool(os.getpid()).map(work, tasks))


def in_blocks(work: Callable[[int, int], Result], length: int, size: int) -> list[Result]:
    """`work(start, stop)` over `range(length)`.

    Blocks never depend on the number of threads, so neither do the answers.
    """
    if length <= size:
        return [work(0, length)]
    return in_threads(lambda start: work(start, min(start + size, length)), range(0, length, size))


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the caller's work on the caller's thread."""
    before = getattr(_local, "serial", False)
    _local.serial = True
    try:
        yield
    finally:
        _local.serial = before


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently on more threads, and its pool would fight ours.

    The limit is the process's, so it is lifted only when the last of overlapping fits ends.
    """
    with _limiting:
        _blas_limits.append(_thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limiting:
            _blas_limits.pop().restore_original_limits()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    import_module("scipy.linalg")  # It has a BLAS of its own, which must be loaded to be limited.
    return ThreadpoolController()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, because threads do not survive a fork."""
    return ThreadPoolExecutor(
        numba.config.NUMBA_NUM_THREADS, "surepick", lambda: setattr(_local, "serial", True)
    )


_say_once = cache(log.warning)  # Never overheard: the user must know why they are waiting.


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] in KERNELS:
            _say_once("Compiling kernels for this machine. This happens once.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
