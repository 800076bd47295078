"""What `forked` loads once. It must run nothing in Polars, whose threads do not survive a fork."""

import numba
import scipy.optimize  # noqa: F401

import surepick.cli
import surepick.service.server  # noqa: F401

numba.njit(lambda: 0)()  # Numba sets itself up on its first call.
