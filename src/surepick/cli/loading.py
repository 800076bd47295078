"""Opening a model in a process that does one small job and ends."""

import sys

import surepick

_BLAS = "scipy.linalg.cython_blas"


def load(model: str) -> "surepick.Recommender":
    """On its first kernel Numba imports SciPy's BLAS, which takes a seventh of such a process.

    Numba can do without, so the module is hidden for one call. Whoever needs it later gets it.
    """
    from surepick.kernels import kernel

    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            kernel(_nothing)()
        finally:
            del sys.modules[_BLAS]
    return surepick.load(model)


def _nothing() -> None:
    pass
