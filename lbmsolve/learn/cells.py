"""A table's distinct cells, and all that each could mean. Its column decides which it does."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lbmsolve.formats.cells import BLANK_WORDS, MISSING_WORDS, truth_in
from lbmsolve.formats.table_dates import date_in
from lbmsolve.formats.table_numbers import number_in, unit_in
from lbmsolve.logic.names import normalised
from lbmsolve.support.arrays import Array

# What `Cells.truths` holds beside 0 and 1.
MISSING, OTHER = -1, -2

# Each cell's value, or NaN, under the two decimal marks or the two orders of dates.
Readings = tuple[Array, Array]


def tidy(text: str) -> str:
    """Text as a name in a rule can hold it: on one line, with no double quotes."""
    return " ".join(normalised(text).replace('"', "'").split())


def number_text(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def either(readings: Readings, codes: Array, preferred: int = 0) -> Array:
    """The value of each cell that has one. `preferred` settles those that have two."""
    values: Array = readings[preferred][codes]
    if readings[0] is readings[1]:
        return values
    return np.where(np.isnan(values), readings[1 - preferred][codes], values)


@dataclass(frozen=True, eq=False)
class Cells:
    """The first codes stand for `words`, and the rest for numbers that Python handed over."""

    words: list[str]
    values: Array = field(default_factory=lambda: np.zeros(0))

    def text(self, code: int) -> str:
        if code < len(self.words):
            return self.words[code]
        value = self.values[code - len(self.words)]
        return "" if math.isnan(value) else number_text(value)

    def is_blank(self, code: int) -> bool:
        """Whether it is missing even in a column of text."""
        return self.text(code).casefold() in BLANK_WORDS

    @cached_property
    def numbers(self) -> Readings:
        if not self.words:
            return self.values, self.values
        by_point = np.append(list(map(number_in, self.words)), self.values)
        marked = [code for code, word in enumerate(self.words) if "." in word or "," in word]
        return by_point, self._reread(by_point, marked, lambda word: number_in(word, ","))

    @cached_property
    def dates(self) -> Readings:
        """In days."""
        others = np.flatnonzero(np.isnan(self.numbers[0][: len(self.words)])).tolist()
        day_first = self._reread(np.full(len(self.numbers[0]), np.nan), others, date_in)
        others = [code for code in others if not self.words[code][:4].isdigit()]
        return day_first, self._reread(day_first, others, lambda word: date_in(word, "mdy"))

    @cached_property
    def truths(self) -> Array:
        """For each code: 1, 0, MISSING or OTHER."""
        numbers = self.numbers[0]
        truths = np.where(np.isin(numbers, (0, 1)), numbers, OTHER).astype(np.int8)
        truths[np.isnan(numbers)] = MISSING
        for code in np.flatnonzero(truths[: len(self.words)] != OTHER).tolist():
            word = self.words[code]
            truth = MISSING if word.casefold() in MISSING_WORDS else truth_in(word)
            truths[code] = OTHER if truth is None else truth
        return truths

    @cached_property
    def units(self) -> dict[int, str]:
        """The currency or percent sign of each number that has one."""
        found = ((code, unit_in(word)) for code, word in enumerate(self.words))
        return {code: unit for code, unit in found if unit}

    def _reread(self, values: Array, codes: list[int], read: Callable[[str], float]) -> Array:
        if codes:
            values = values.copy()
            values[codes] = [read(self.words[code]) for code in codes]
        return values
