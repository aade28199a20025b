"""A translated machine in words, for printing and for pictures."""

from collections.abc import Iterator, Sequence
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache

import numpy as np

from lbmsolve.logic.names import quoted
from lbmsolve.rbm.translation import Translation

_UNITS_AT_ONCE = 1 << 14


@lru_cache(maxsize=4096)
def number_text(number: Fraction) -> str:
    """Every digit of a decimal fraction."""
    with localcontext(prec=200):
        return format(Decimal(number.numerator) / number.denominator, "f")


def visible_labels(machine: Translation) -> list[str]:
    """A helper is `$` and its number among the visible units, which no name can be."""
    return [
        f"${number}" if not name else name if machine.is_numbered else quoted(name)
        for number, name in enumerate(machine.names, 1)
    ]


def conjunction_texts(
    machine: Translation, labels: Sequence[str], negation: str = "~", separator: str = " & "
) -> Iterator[str]:
    """Each hidden unit's literals, written with a label for each visible unit."""
    words = np.array(["", *labels, *(negation + label for label in reversed(labels))], object)
    inner, last, rows = words + separator, words + "\n", machine.conjunctions
    for first in range(0, len(rows), _UNITS_AT_ONCE):
        starts = rows.starts[first : first + _UNITS_AT_ONCE + 1]
        literals, ends = rows.literals[starts[0] : starts[-1]], starts[1:] - starts[0] - 1
        cells = inner[literals]
        cells[ends] = last[literals[ends]]
        yield from "".join(cells.tolist())[:-1].split("\n")
