"""Array types, and helpers for rows of uneven length stored end to end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]


def starts_of(lengths: Array) -> Array:
    """Where each row begins, followed by where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def row_sums(entries: Array, starts: Array) -> Array:
    """Each row's sum. Unlike `reduceat`, it is right for empty rows."""
    return np.diff(starts_of(entries)[starts])


def positions_in_rows(starts: Array) -> Array:
    """Each entry's position within its own row."""
    positions: Array = np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
    return positions
