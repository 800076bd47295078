"""Textbook models to compare with."""

from surepick.models.baselines.bias import Bias
from surepick.models.baselines.item_based import SlopeOne, knn_cosine, knn_pearson

__all__ = ["Bias", "SlopeOne", "knn_cosine", "knn_pearson"]
