"""The choices that training takes, with their defaults and ranges."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from lbmsolve.logic.knowledge import KnowledgeBase
from lbmsolve.support.errors import LbmError, UsageError
from lbmsolve.support.files import FilePath

MAX_UNITS = 10_000
MAX_WEIGHTS = 50_000_000


@dataclass(frozen=True, kw_only=True)
class Options:
    rules: FilePath | KnowledgeBase | None = None
    # The share of the training rows that become rules, as in the paper.
    rules_from_rows: float = 0.0
    hidden: int | None = None
    epochs: int | None = None
    penalty: float = 1.0
    ignore: Sequence[str] = ()
    # Columns to learn from although they look like ids.
    use: Sequence[str] = ()
    keep_case: bool = False
    merge_case: bool = False
    decimal: str | None = None
    dates: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _require("the number of free units", self.hidden or 0, Integral, 0, MAX_UNITS)
        _require("epochs", 1 if self.epochs is None else self.epochs, Integral, 1, 10**6)
        _require("the penalty", self.penalty, Real, 0, 10**6)
        _require("the share of rows that become rules", self.rules_from_rows, Real, 0, 0.9)
        _require("the seed", self.seed, Integral, 0, math.inf)
        if self.keep_case and self.merge_case:
            raise UsageError("letter case cannot be both kept and merged")
        if self.hidden == 0 and self.rules is None and not self.rules_from_rows:
            raise UsageError("with no rules, the machine needs at least one free unit")

    def free_units(self, row_count: int, class_count: int) -> int:
        if self.hidden is not None:
            return self.hidden
        by_rows = 32 if row_count < 5000 else 64 if row_count < 20_000 else 128
        return max(by_rows, min(8 * class_count, 128), class_count)


def _require(what: str, value: float, kind: type, least: float, most: float) -> None:
    if not isinstance(value, kind) or not least <= value <= most:
        number = "a whole number" if kind is Integral else "a number"
        span = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise UsageError(f"{what} must be {number} {span}, not {value!r}")


def refuse_past_limit(unit_count: int, proposition_count: int) -> None:
    if unit_count > MAX_UNITS or unit_count * proposition_count > MAX_WEIGHTS:
        raise LbmError(
            f"this needs at least {unit_count:,} hidden units over {proposition_count:,} "
            f"propositions, past the limit of {MAX_UNITS:,} units or {MAX_WEIGHTS:,} weights"
        )
