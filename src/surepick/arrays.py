"""Array types, and arrays that grow without disturbing those who still read them."""

import threading
import weakref
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.int32]
Offsets: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]
Columns = TypeVar("Columns", bound=tuple[Any, ...])

# How much of each growable buffer is in use, by the buffer's id.
_filled: dict[int, int] = {}
_growing = threading.RLock()


def growable(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array with hidden room for `appended` to use."""
    length = shape[0]
    buffer = np.empty((length + length // 4 + 16, *shape[1:]), dtype)
    _filled[id(buffer)] = length
    weakref.finalize(buffer, _filled.pop, id(buffer), None)
    return buffer[:length]


def appended(array: Array, extra: Array) -> Array:
    """`array` followed by `extra`, at an amortised cost of `extra` alone; `array` is unchanged."""
    length, end = len(array), len(array) + len(extra)
    with _growing:
        buffer: Any = array.base
        if _filled.get(id(buffer)) != length or end > len(buffer):
            buffer = growable((end, *array.shape[1:]), array.dtype).base
            buffer[:length] = array
        _filled[id(buffer)] = end
    buffer[length:end] = extra
    grown: Array = buffer[:end]
    return grown


def padded(array: Array, length: int, fill: float = 0) -> Array:
    """A copy of `array`, lengthened to `length` rows with `fill`."""
    result = np.empty((length, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    result[len(array) :] = fill
    return result


def for_kernel(array: Array, dtype: DTypeLike) -> Array:
    """A read-only or strided array would make Numba compile a kernel a second time."""
    return np.require(array, dtype, ["C", "W"])


def stable_order(keys: Indices) -> Offsets:
    """A stable `argsort`. Sorting keys that carry their positions is ten times as fast."""
    order: Offsets = np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys))) & 0xFFFFFFFF
    return order


def one(index: int) -> Indices:
    return np.array([index], np.int32)


def taken(columns: Columns, rows: Array) -> Columns:
    """The given rows of each array in a named tuple."""
    return type(columns)(*(column[rows] for column in columns))


def stacked(parts: Iterable[Columns]) -> Columns:
    """Named tuples of arrays, end to end."""
    first, *rest = parts
    return type(first)(*map(np.concatenate, zip(first, *rest, strict=True))) if rest else first
