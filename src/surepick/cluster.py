"""Work spread over a Dask cluster, with the same code and the same results as on one machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surepick.messages import SurepickError, require


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or None without an address."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SurepickError(f"No Dask scheduler answers at {address!r}: {error}.") from error
    with client:
        yield client
