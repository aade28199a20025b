"""How a column is read. Training decides it, the model remembers it, and new rows follow it."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from lbmsolve.formats.table_dates import DATE_ORDERS, date_in, date_text
from lbmsolve.formats.table_numbers import DECIMAL_MARKS, number_in
from lbmsolve.learn.cells import MISSING, OTHER, Readings, either, number_text
from lbmsolve.learn.data import Data
from lbmsolve.support.arrays import Array, Bools

Warn = Callable[[str], None]

# Up to this many distinct whole numbers may be codes for categories, so they are read both ways.
FEW_VALUES = 32


class Kind(StrEnum):
    TRUTH = "true or false"
    NUMBER = "a number"
    DATE = "a date"
    TEXT = "text"


class Column(NamedTuple):
    name: str
    kind: Kind = Kind.TRUTH
    # The decimal mark or the order of dates, if training knew it.
    notation: str = ""
    # Which of . and , training met. In a cell such as 1,234, any other has two readings.
    marks: str = ""
    # Whether the decimal mark is only the usual one for the file's separator.
    is_assumed: bool = False
    # The currency or percent sign.
    unit: str = ""
    # Whether 7 and 007 are different categories.
    as_typed: bool = False
    # Its numbers' size, in place of the notation that a model file of version 1 lacks.
    size: float = 0.0

    @property
    def is_ordered(self) -> bool:
        return self.kind in (Kind.NUMBER, Kind.DATE)

    def readings(self, data: Data) -> Readings:
        return data.cells.dates if self.kind == Kind.DATE else data.cells.numbers

    def value_of(self, text: str) -> float:
        """A threshold's value, from its text."""
        return date_in(text) if self.kind == Kind.DATE else number_in(text)

    def text_of(self, value: float) -> str:
        return date_text(value) if self.kind == Kind.DATE else number_text(value)

    def values(self, data: Data, rows: slice, notation: int) -> Array:
        """The numbers or dates, with NaN where one is missing. `notation` is from `check`."""
        codes = data.column(self.name)[rows]
        values = either(self.readings(data), codes, notation)
        if self.kind == Kind.TRUTH:
            return np.where(data.cells.truths[codes] >= 0, data.cells.truths[codes], values)
        return values

    def check(self, data: Data) -> int:
        """Refuses cells that it cannot read for certain. Returns which of the readings holds."""
        if self.kind == Kind.TEXT:
            return 0
        codes, readings = data.column(self.name), self.readings(data)
        wrong = np.isnan(self.values(data, slice(None), 0)) & (data.cells.truths[codes] != MISSING)
        if wrong.any():
            raise data.cell_error(self.name, wrong, f"{{}} is not {self.kind}")
        if self.kind == Kind.NUMBER:
            self._check_units(data, codes)
        if readings[0] is readings[1] and not self.is_assumed:
            return 0
        return self._notation_in(data, readings[0][codes], readings[1][codes])

    def _check_units(self, data: Data, codes: Array) -> None:
        """An amount may drop its currency sign, but 25 is not 25%."""
        units = data.cells.units
        wrong = np.isin(codes, [code for code, unit in units.items() if unit != self.unit])
        if self.unit == "%":  # From Python, a share comes as a fraction.
            is_share = (codes >= len(data.cells.words)) & (data.cells.numbers[0][codes] <= 1)
            wrong |= ~(
                np.isin(codes, list(units)) | is_share | (data.cells.truths[codes] == MISSING)
            )
        if wrong.any():
            usual = f"are in {self.unit}" if self.unit else "have no sign"
            raise data.cell_error(self.name, wrong, f"{{}} is unlike its numbers, which {usual}")

    def _notation_in(self, data: Data, first: Array, second: Array) -> int:
        is_date, unsure = self.kind == Kind.DATE, _have_two_readings(first, second)
        stated = data.dates if is_date else data.decimal
        if self.size and not stated and unsure.any():
            stated = self._notation_by_size(data, first, second)
        notation = stated or self.notation
        index = int(notation in (DECIMAL_MARKS[1], DATE_ORDERS[1]))
        contrary = np.isnan((first, second)[index]) & ~np.isnan((second, first)[index])
        if self.is_assumed and not stated and self.notation in self.marks:
            contrary |= _are_hundreds(first)
        if self.is_assumed and contrary.any():
            problem = f"training took '{self.notation}' for the decimal mark, and {{}} does not fit"
            raise data.cell_error(self.name, contrary, f"{problem}: train with --decimal")
        if unsure.any() and notation and contrary.any():
            reason = f"{'dates are' if is_date else 'the decimal mark is'} '{notation}'"
            cure = f"write the column one way, and say which with {_flags(is_date)}"
            raise data.cell_error(self.name, contrary, f"{{}} does not fit, as {reason}: {cure}")
        if notation and (stated or is_date):
            return index
        if notation:
            unsure &= ~np.isin(_marks_of(first, second), list(self.marks))
        if unsure.any():
            doubt = "day or month first" if is_date else "thousands or decimals"
            problem = f"{{}} is ambiguous, as it may have {doubt}: give {_flags(is_date)}"
            raise data.cell_error(self.name, unsure, problem)
        return index

    def _notation_by_size(self, data: Data, by_point: Array, by_comma: Array) -> str:
        """What the column shows, or else what the file suggests, if that gives the right size."""
        if shown := _shown(by_point, by_comma, DECIMAL_MARKS):
            return shown
        marks = _marks_of(by_point, by_comma)[_have_two_readings(by_point, by_comma)]
        usual = "," if data.separator == ";" and "," in marks else "."
        notation = _shown(*data.cells.numbers, DECIMAL_MARKS) or usual
        return notation if ((marks == notation) == (self.size < 1000)).all() else ""


def _flags(is_date: bool) -> str:
    return "--dates dmy or --dates mdy" if is_date else "--decimal . or --decimal ,"


def _have_two_readings(first: Array, second: Array) -> Bools:
    return (first < second) | (first > second)


def _marks_of(by_point: Array, by_comma: Array) -> Array:
    """The mark in each number that has two readings."""
    return np.where(np.abs(by_point) < np.abs(by_comma), ".", ",")


def _are_hundreds(numbers: Array) -> Bools:
    """Beside 628, 2.768 is likelier to be thousands than decimals."""
    return (np.abs(numbers) >= 100) & (np.abs(numbers) < 1000) & (numbers == numbers.round())  # type: ignore[no-any-return]


def _rule_out_decimals(numbers: Array) -> bool:
    """Among amounts such as 84800 or 84800.25, 90.000 may not be 90, whatever their own mark."""
    sizes = np.abs(numbers[np.abs(numbers) > 0])
    return bool((sizes == sizes.round()).all() or np.median(sizes) >= 1000)


def _shown(first: Array, second: Array, notations: tuple[str, str]) -> str:
    """The notation that alone can read some cells, if just one can."""
    fails = np.isnan(first), np.isnan(second)
    shown = [notations[index] for index in (0, 1) if (fails[1 - index] > fails[index]).any()]
    return shown[0] if len(shown) == 1 else ""


def infer_column(data: Data, name: str, warn: Warn) -> Column:
    """For a column that holds more than truth values."""
    cells, codes = data.cells, data.column(name)
    is_known = cells.truths[codes] != MISSING
    numbers = either(cells.numbers, codes)
    is_text = np.isnan(numbers) & is_known
    if is_text.any():
        are_dates = ~np.isnan(either(cells.dates, codes))
        if 10 * are_dates.sum() >= 9 * is_known.sum():
            shown = _shown(cells.dates[0][codes], cells.dates[1][codes], DATE_ORDERS)
            return Column(name, Kind.DATE, shown or data.dates or "")
        distinct = np.unique(numbers[~np.isnan(numbers)])
        if are_codes(distinct) or is_text.sum() >= len(distinct) / 2:
            strays = is_text & (cells.truths[codes] == OTHER)
            if 0 < strays.sum() <= len(codes) / 20:
                warn(str(data.cell_error(name, strays, "{} makes it a column of categories")))
            return Column(name, Kind.TEXT, as_typed=True)
    return _number_column(data, name, codes[~np.isnan(numbers)])


def are_codes(distinct: Array) -> bool:
    return len(distinct) <= FEW_VALUES and bool((distinct == distinct.round()).all())


def _number_column(data: Data, name: str, codes: Array) -> Column:
    cells = data.cells
    by_point, by_comma = cells.numbers[0][codes], cells.numbers[1][codes]
    written, counts = np.unique(codes[codes < len(cells.words)], return_counts=True)
    if not len(written):
        met = ".," if data.decimal else "." * (not _rule_out_decimals(by_point))
        return Column(name, Kind.NUMBER, data.decimal or ".", met)
    words = [cells.words[code] for code in written.tolist()]
    unit = next(filter(None, map(cells.units.get, written.tolist())), "")

    unsure = _have_two_readings(by_point, by_comma)
    in_doubt = "".join(np.unique(_marks_of(by_point, by_comma)[unsure]))
    notation, is_assumed = _shown(by_point, by_comma, DECIMAL_MARKS) or data.decimal or "", False
    is_mixed = np.isnan(by_point).any() and np.isnan(by_comma).any()
    if in_doubt and not notation and not is_mixed:
        notation = _shown(*cells.numbers, DECIMAL_MARKS)
        if is_assumed := not notation:
            usual = "," if data.separator == ";" else "."
            notation = usual if in_doubt == usual or data.separator in ("", ",") else ""
        if len(in_doubt) > 1 or (notation == in_doubt and _are_hundreds(by_point).any()):
            notation, is_assumed = "", False

    values = either(cells.numbers, written, int(notation == ","))
    marks = {mark for mark in DECIMAL_MARKS if data.decimal or mark in "".join(words)}
    if not data.decimal and _rule_out_decimals(values):
        marks -= {notation} - set(in_doubt)
    # Two spellings of one number that both recur, as 250.1 and 250.10 do among codes.
    recurring = values[counts > 1]
    as_typed = len(np.unique(recurring)) < len(recurring) or any(
        word[0] == "0" and word[1:2].isdigit() for word in words
    )
    met = "".join(sorted(marks))
    return Column(name, Kind.NUMBER, notation, met, is_assumed and bool(notation), unit, as_typed)
