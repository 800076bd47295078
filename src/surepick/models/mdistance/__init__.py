"""The M-distance family (Zheng et al. 2016; Hasanzadeh and Forghani 2019).

A setting left as None follows the scale of the ratings: see `Settings`.
"""

from surepick.models.mdistance.ensemble import Ensemble
from surepick.models.mdistance.model import ItemSide, UserSide
from surepick.models.mdistance.settings import Settings


def mbr(delta: float | None = None, quartiles: float = 0.0) -> ItemSide:
    return ItemSide(Settings(False, delta, 0.0, None, quartiles))


def vmbr_i(
    delta: float | None = None, alpha: float | None = None, quartiles: float = 0.0
) -> ItemSide:
    return ItemSide(Settings(False, delta, alpha, None, quartiles))


def vmbr_u(
    delta: float | None = None, alpha: float | None = None, quartiles: float = 0.0
) -> UserSide:
    return UserSide(Settings(False, delta, alpha, None, quartiles))


def wmbr_i(
    delta: float | None = None, sigma: float | None = None, quartiles: float = 0.0
) -> ItemSide:
    return ItemSide(Settings(True, delta, 0.0, sigma, quartiles))


def wmbr_u(
    delta: float | None = None, sigma: float | None = None, quartiles: float = 0.0
) -> UserSide:
    return UserSide(Settings(True, delta, 0.0, sigma, quartiles))


def wvmbr_i(
    delta: float | None = None,
    alpha: float | None = None,
    sigma: float | None = None,
    quartiles: float = 0.0,
) -> ItemSide:
    return ItemSide(Settings(True, delta, alpha, sigma, quartiles))


def wvmbr_u(
    delta: float | None = None,
    alpha: float | None = None,
    sigma: float | None = None,
    quartiles: float = 0.0,
) -> UserSide:
    return UserSide(Settings(True, delta, alpha, sigma, quartiles))


def evmbr(
    delta: float | None = None, alpha: float | None = None, quartiles: float = 0.0
) -> Ensemble:
    return Ensemble(Settings(False, delta, alpha, None, quartiles))


def ewvmbr(
    delta: float | None = None,
    alpha: float | None = None,
    sigma: float | None = None,
    quartiles: float = 0.0,
) -> Ensemble:
    return Ensemble(Settings(True, delta, alpha, sigma, quartiles))
