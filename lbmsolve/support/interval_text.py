"""Intervals as text. They are rounded outwards, so that what is printed still holds."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

# Past this half-width, the interval comes first and the estimate is called unverified.
WIDE = 0.05


def half_width(probability: float, low: float, high: float) -> float:
    return max(probability - low, high - probability)


def _place(width: float) -> Decimal:
    """The place of its second digit."""
    return Decimal(1).scaleb(math.floor(math.log10(min(max(width, 1e-15), 0.9))) - 1)


def range_text(low: float, high: float) -> str:
    place = _place(high - low)
    ends = Decimal(low).quantize(place, ROUND_FLOOR), Decimal(high).quantize(place, ROUND_CEILING)
    return "{:f} to {:f}".format(*ends)


def estimate_text(probability: float, low: float, high: float, width: int = 0) -> str:
    """A probability and its 95% interval. What comes first is padded to `width`."""
    error = half_width(probability, low, high)
    if error > WIDE:
        return f"{range_text(low, high)} (95%); the estimate {probability:.3g} is unverified"
    place = _place(error)
    shown = Decimal(probability).quantize(place)
    reach = max(shown - Decimal(low), Decimal(high) - shown).quantize(place, ROUND_CEILING)
    return f"{shown:<{width or ''}f} ± {reach:f} (95%)"
