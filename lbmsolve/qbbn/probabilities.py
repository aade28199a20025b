"""A probability, as a rule file or a table writes it."""

from decimal import Decimal
from functools import lru_cache

from lbmsolve.formats.table_numbers import DECIMAL_MARKS, number_in, split_number, unit_in
from lbmsolve.qbbn.program import ProblemError


@lru_cache(maxsize=1 << 16)
def probability_in(word: str) -> float:
    """No decimal mark need be stated: a number with thousands is never a probability."""
    for mark in DECIMAL_MARKS:
        value = number_in(word, mark)
        if 0 <= value <= 1 and unit_in(word) in ("", "%"):
            if value in (0, 1) and not _is_exactly(word, mark, value):
                raise ProblemError(f"the probability {word} is too close to {value:.0f} to store")
            return value
    raise ProblemError(f"a probability must be a number from 0 to 1, not '{word}'")


def _is_exactly(word: str, mark: str, value: float) -> bool:
    parts = split_number(word, mark)
    try:
        return parts is not None and Decimal(parts[0]) == Decimal(value)
    except ArithmeticError:  # The exponent is beyond even a Decimal.
        return False
