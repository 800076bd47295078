"""Independent jobs, run here or on a Dask cluster."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Task = TypeVar("Task")
Shared = TypeVar("Shared")
Result = TypeVar("Result")


def run_jobs(
    function: Callable[[Task, Shared], Result],
    tasks: Sequence[Task],
    client: Any = None,
    *,
    shared: Shared,
) -> list[Result]:
    """`function(task, shared)` for each task, in order. `shared` is sent to a cluster once."""
    if client is None:
        return [function(task, shared) for task in tasks]
    [sent] = client.scatter([shared], hash=False)
    futures = client.map(function, list(tasks), [sent] * len(tasks), pure=False)
    return list(client.gather(futures))
