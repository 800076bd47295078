"""The default model: factors, corrected by what held-out ratings show."""

from surepick.models.blend.model import Blend

__all__ = ["Blend"]
