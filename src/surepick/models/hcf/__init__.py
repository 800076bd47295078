"""The three stages of HCF-CRS (Ayyaz, Qamar and Nawaz 2018)."""

from surepick.models.hcf.content import ContentFilter
from surepick.models.hcf.fuzzy import Fuzzy, FuzzyConformal

__all__ = ["ContentFilter", "Fuzzy", "FuzzyConformal"]
