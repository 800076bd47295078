"""The `surepick` command: a thin shell over the Python API.

Modules here import Numba, Polars and NumPy only inside functions, so that help is instant.
"""

from surepick.cli.running import main, run

__all__ = ["main", "run"]
