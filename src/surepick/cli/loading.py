"""Opening a model in a process that does one small job and ends."""

import sys
from importlib import import_module

import surepick

_BLAS = "scipy.linalg.cython_blas"


def load(model: str) -> "surepick.Recommender":
    """On its first kernel Numba looks for SciPy's BLAS, which takes a seventh of such a process.

    That look only picks a loop for `np.correlate`, so it is made now, with the module hidden.
    Whoever needs BLAS later gets it.
    """
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]
    return surepick.load(model)
