"""The three stages of HCF-CRS (Ayyaz, Qamar and Nawaz 2018)."""

from surepick.models.hcf.stages import ContentFilter, Fuzzy, FuzzyConformal

__all__ = ["ContentFilter", "Fuzzy", "FuzzyConformal"]
