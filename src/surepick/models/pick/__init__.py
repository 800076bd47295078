"""Would this person pick this item at all? Every rating model's lists start here."""

from surepick.models.pick.model import Picks

__all__ = ["Picks"]
