"""From an FCL file to a table of (similarity, dissimilarity) → rating."""

from __future__ import annotations

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from surepick.arrays import Floats
from surepick.data.scale import Scale
from surepick.messages import SurepickError, notice
from surepick.models.hcf.mamdani import System

DEFAULT_RULES = Path(__file__).with_name("default.fcl")
INPUTS = ("similarity", "dissimilarity")
STRETCHED = "scale_share"  # An output of any other name is a rating as it stands.
_LONGEST = 200_000


def read_rules(path: str | Path) -> str:
    try:
        # Only a comment can hold a foreign byte and still parse.
        with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LONGEST + 1)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SurepickError(
            f"Cannot read the rules in {str(path)[:200]!r}: {reason}. Give the path of an FCL file."
        ) from error


@lru_cache(maxsize=8)
def rating_system(text: str, source: str = "The rules") -> System:
    """The system in `text`, once it is known to turn the two inputs into one output."""
    from surepick.models.hcf.fcl import parse  # A loaded model has its table, and needs no Lark.

    if len(text) > _LONGEST:
        raise SurepickError(f"{source}: over {_LONGEST:,} characters. Give a shorter FCL file.")
    system = parse(text, source)
    strays = [name for name in system.inputs if name not in INPUTS] + list(system.outputs)[1:]
    if strays or not system.rules:
        line = f", line {getattr(strays[0], 'line', 1)}" if strays else ""
        fault = f"the variable {strays[0][:40]!r} has no use" if strays else "there is no RULE"
        raise SurepickError(
            f"{source}{line}: {fault}. Write rules that turn the inputs "
            f"{' and '.join(INPUTS)} into one output, the rating."
        )
    return system


def share_table(text: str, scale: Scale, largest: tuple[int, int]) -> Floats:
    """How far up the scale, from 0 to 1, the rules put each (similarity, dissimilarity).

    The table ends at the `largest` inputs, or sooner where the terms level off: larger inputs
    read its last row or column.
    """
    system = rating_system(text)
    shape = [_length(system, name, most) for name, most in zip(INPUTS, largest, strict=True)]
    pairs = np.indices(shape, np.float64).reshape(2, -1)
    ((name, output),) = system.outputs.items()
    crisp = system.infer(name, dict(zip(INPUTS, pairs, strict=True))).reshape(shape)

    if name == STRETCHED:
        low, high = 0.0, 1.0
    else:  # A viewing history has no scale, but its lists still need an order.
        low, high = (scale.low, scale.high) if scale.span else output.extent
    # Rounding lets equal ratings tie, whichever rules gave them.
    shares: Floats = np.nan_to_num((crisp - low) / (high - low or 1)).round(12)
    outside = crisp[((shares < 0) | (shares > 1)) & (crisp != output.default)]
    if len(outside):
        notice(
            f"The rules give {outside[0]:g}, which is outside {low:g} to {high:g} and is clipped. "
            f"To fit any scale, name the output {STRETCHED} and keep it from 0 to 1."
        )
    return shares.clip(0, 1)


def _length(system: System, name: str, largest: int) -> int:
    level_from = system.inputs[name].level_from if name in system.inputs else 0
    return 1 + max(1, min(largest, math.floor(level_from) + 1))
