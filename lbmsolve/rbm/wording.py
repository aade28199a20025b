"""A translated machine in words, for printing and for pictures."""

from collections.abc import Callable
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache

from lbmsolve.logic.names import quoted
from lbmsolve.rbm.translation import Translation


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


def conjunction_writer(machine: Translation) -> Callable[[list[int]], str]:
    labels = visible_labels(machine)
    by_literal = ["", *labels, *(f"~{label}" for label in reversed(labels))]
    return lambda literals: " & ".join(map(by_literal.__getitem__, literals))
