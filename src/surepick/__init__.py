"""Recommendations that say how sure they are."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Ratings",
    "Recommender",
    "SurepickError",
    "compare",
    "evaluate",
    "fit",
    "load",
    "model",
    "read_ratings",
    "tune",
]

if TYPE_CHECKING:
    from surepick.data.ratings import Ratings
    from surepick.data.reading import read_ratings
    from surepick.evaluation import compare, evaluate, tune
    from surepick.messages import SurepickError
    from surepick.models.registry import model
    from surepick.recommender import Recommender, fit, load
else:
    # Names load on first use, so that `surepick --help` imports neither Numba nor Polars.
    _HOMES = {
        "Ratings": "data.ratings",
        "Recommender": "recommender",
        "SurepickError": "messages",
        "compare": "evaluation",
        "evaluate": "evaluation",
        "fit": "recommender",
        "load": "recommender",
        "model": "models.registry",
        "read_ratings": "data.reading",
        "tune": "evaluation",
    }

    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version("surepick")
        if name not in _HOMES:
            raise AttributeError(f"module 'surepick' has no attribute {name!r}")
        return getattr(import_module(f"surepick.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})


__version__: str
