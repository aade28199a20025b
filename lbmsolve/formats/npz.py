"""The writer of a machine's arrays, as a NumPy `.npz` that needs no pickle."""

import sys
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import LbmError
from lbmsolve.support.files import FilePath, atomic_write


def nearest_float(number: Fraction) -> float:
    if abs(number) > sys.float_info.max:
        raise LbmError("a weight or bias is too large for a 64-bit float")
    return float(number)


def exact_float(number: Fraction) -> float:
    near = nearest_float(number)
    if Fraction(near) == number:
        return near
    odd_part = number.denominator // (number.denominator & -number.denominator)
    cure = "fewer digits" if odd_part == 1 else "whole weights (--confidence 10 multiplies them)"
    raise LbmError(
        f"a weight or bias of about {near} would have to be rounded to fit a 64-bit float, and the "
        f"machine would no longer equal the formulas; use {cure}, or accept that with --round"
    )


def write_npz(path: FilePath, version: int, arrays: Mapping[str, Array]) -> None:
    with atomic_write(path) as stream:
        np.savez(stream, version=version, **arrays)  # type: ignore[arg-type]
