"""Work spread over a Dask cluster, with the same code and the same results as on one machine."""

from __future__ import annotations

import logging
import pickle
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Generic, TypeVar

from surepick.messages import SurepickError, notice, overheard, require

Task = TypeVar("Task")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
_AHEAD_PER_THREAD = 2  # Keeps workers busy, without piling up results that we are slow to take.


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or None without an address. For the command."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "cluster")
    # It would log tracebacks for the failures that `spread` reports in a sentence.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        if not address.strip():  # Dask would start a cluster of its own.
            raise ValueError("the address is empty")
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SurepickError(
            f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with client:
        yield client


def spread(work: Callable[[Task], Result], tasks: Iterable[Task], client: Any) -> Iterator[Result]:
    """`work` on each task, in order: on the client's workers, or here if it is None.

    `work` goes to each worker once, with all that it refers to, so let it hold whatever is large.
    """
    return map(work, tasks) if client is None else _on_workers(work, iter(tasks), client)


def _on_workers(
    work: Callable[[Task], Result], tasks: Iterator[Task], client: Any
) -> Iterator[Result]:
    distributed = require("distributed", "cluster")
    if not isinstance(client, distributed.Client):
        raise SurepickError(f"client must be a distributed.Client, not {client!r}.")
    if client.status != "running":
        raise SurepickError("The Dask client is closed. Connect again.")
    if not client.nthreads():
        notice("The cluster has no workers yet. Waiting for one: start it with `dask worker`.")

    def submit(function: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(function, *arguments, key=f"surepick-{uuid.uuid4().hex}")

    # As a task, not scattered: the scheduler can then make it again if its workers die.
    parcel = submit(_Parcel.opened, _packed(work))
    futures, told = deque[Any](), set[str]()
    try:
        while True:
            ahead = _AHEAD_PER_THREAD * max(1, sum(client.nthreads().values()))
            for task in islice(tasks, max(0, ahead - len(futures))):
                futures.append(submit(_perform, parcel, _packed(task)))
            if not futures:
                return
            result, notices = futures.popleft().result().value
            for message in dict.fromkeys(message for message in notices if message not in told):
                notice(message)
            told.update(notices)
            yield result
    except distributed.KilledWorker as error:
        raise SurepickError(
            "Several workers died on the same task, most likely for lack of memory. "
            "Give each worker more, or fewer threads."
        ) from error
    except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
        raise SurepickError(
            "The Dask scheduler dropped the job or went away. Check it, and run again."
        ) from error
    finally:
        for future in (*futures, parcel):
            future.release()


class _Parcel(Generic[Result]):
    """Travels as one pickle. Dask's own packing may give arrays that need other kernels."""

    def __init__(self, value: Result) -> None:
        self.value = value

    @classmethod
    def opened(cls, packed: bytes) -> _Parcel[Any]:
        return cls(pickle.loads(packed))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.opened, (_packed(self.value),)


def _packed(value: object) -> bytes:
    try:
        packed: bytes = require("cloudpickle", "cluster").dumps(value, protocol=4)
    except (pickle.PicklingError, TypeError) as error:
        raise SurepickError(f"The model must pickle to be sent to workers: {error}.") from error
    return packed


def _perform(work: _Parcel[Callable[[Any], Any]], task: bytes) -> _Parcel[Any]:
    """On a worker. Its notices go back with the result, to where the user is."""
    with overheard() as notices:
        return _Parcel((work.value(pickle.loads(task)), notices))
