"""Recommendations that say how sure they are."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `surepick --help` imports neither Numba nor Polars.
_HOMES = {
    "Ratings": "data.ratings",
    "Recommender": "recommender",
    "SurepickError": "messages",
    "evaluate": "evaluation",
    "fit": "recommender",
    "load": "recommender",
    "model": "models.registry",
    "read_ratings": "data.reading",
    "tune": "evaluation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'surepick' has no attribute {name!r}")
    return getattr(import_module(f"surepick.{_HOMES[name]}"), name)
