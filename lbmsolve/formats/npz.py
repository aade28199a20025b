"""The writer of a machine's arrays, as a NumPy `.npz` that needs no pickle."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import LbmError
from lbmsolve.support.files import FilePath, atomic_write

VERSION = 1


def faithful_float(number: Fraction) -> float:
    """The float that is this number, or that prints as it, as 0.1 does."""
    near = float(number) if abs(number) < 2**1000 else 0.0
    if Fraction(near) == number or (abs(number) < 2**53 and Fraction(repr(near)) == number):
        return near
    raise LbmError(
        f"a weight or bias of about {near:.6g} would have to be rounded to fit a 64-bit float, "
        "and the machine would no longer equal the formulas; use weights with fewer digits"
    )


def write_npz(path: FilePath, arrays: Mapping[str, Array]) -> None:
    with atomic_write(path) as stream:
        np.savez(stream, version=VERSION, **arrays)  # type: ignore[arg-type]
