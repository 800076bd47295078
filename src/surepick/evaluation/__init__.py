"""Which model suits some ratings, and how far to trust it."""

from surepick.evaluation.tuning import tune
from surepick.evaluation.workbench import compare, evaluate

__all__ = ["compare", "evaluate", "tune"]
