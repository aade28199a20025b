"""Columns of cells, from a file, a data frame or an array."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lbmsolve.formats.cells import MISSING_WORDS, number_in, truth_in
from lbmsolve.formats.table import Table, read_table
from lbmsolve.formats.table_numbers import table_numbers
from lbmsolve.logic.names import normalised, quoted, suggestion
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.files import FilePath

# Data frames have no common type, so they are the Any.
TableSource = FilePath | Mapping[str, Iterable[object]] | Any

# What `Data.truths` holds beside 0 and 1.
MISSING, OTHER = -1, -2
MISSING_TEXT = "?"


def tidy(text: str) -> str:
    """Text as a name in a rule can hold it: on one line, with no double quotes."""
    return " ".join(normalised(text).replace('"', "'").split())


def number_text(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Data:
    """A cell is a code. Every code has a number, which may be NaN; the first ones have words."""

    names: list[str]
    codes: Array
    words: list[str]
    numbers: Array
    # Makes the error for a row, counted from 0, or for the header.
    error: Callable[[int | None, str], InputError]

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def truths(self) -> Array:
        """For each code: 1, 0, MISSING or OTHER."""
        truths = np.where(np.isin(self.numbers, (0, 1)), self.numbers, OTHER).astype(np.int8)
        for code in np.flatnonzero(np.isnan(self.numbers)).tolist():
            word = self.words[code] if code < len(self.words) else ""
            truth = MISSING if word.casefold() in MISSING_WORDS else truth_in(word)
            truths[code] = OTHER if truth is None else truth
        return truths

    def text(self, code: int) -> str:
        """The cell as a category: numbers that are equal have one spelling, as do gaps."""
        if self.truths[code] == MISSING:
            return MISSING_TEXT
        number = self.numbers[code]
        return tidy(self.words[code]) if math.isnan(number) else number_text(number)

    def written(self, code: int) -> str:
        return self.words[code] if code < len(self.words) else self.text(code)

    def rows(self, chosen: Array) -> "Data":
        def error(row: int | None, problem: str) -> InputError:
            return self.error(None if row is None else int(chosen[row]), problem)

        return replace(self, codes=self.codes[chosen], error=error)

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, list[int]]]:
        folded: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            folded.setdefault(name.casefold(), []).append(place)
        return {name: place for place, name in enumerate(self.names)}, folded

    def find(self, name: str) -> int | None:
        """The column of this name, in any letter case if that leaves no doubt."""
        exact, folded = self._places
        if name in exact:
            return exact[name]
        alike = folded.get(tidy(name).casefold(), [])
        return alike[0] if len(alike) == 1 else exact.get(tidy(name))

    def place(self, name: str) -> int:
        if (place := self.find(name)) is not None:
            return place
        listed = ", ".join(map(quoted, self.names[:6])) + ", ..." * (len(self.names) > 6)
        hint = suggestion(name, self.names) or f"; the header has {listed[:200]}"
        if len(self.names) == 1:
            hint += " (cells are parted by commas, semicolons, tabs or |)"
        raise self.error(None, f"there is no column {quoted(name)}{hint}")


def load_data(source: TableSource) -> Data:
    """A path, a pandas or polars frame, a mapping of names to columns, or a matrix."""
    if isinstance(source, Data):
        return source
    if isinstance(source, str | os.PathLike):
        data = _from_table(read_table(source))
    elif isinstance(source, Mapping):
        data = _from_columns(list(source), list(source.values()))
    elif hasattr(source, "columns"):
        names = list(source.columns)
        data = _from_columns(names, [source[name] for name in names])
    else:
        data = from_matrix(np.asarray(source))
    seen: set[str] = set()
    for name in data.names:
        if name in seen:
            raise data.error(None, f"two columns are called {quoted(name)}")
        seen.add(name)
    return data


def _from_table(table: Table) -> Data:
    names = list(map(tidy, table.header))
    data = Data(names, table.codes, table.words, table_numbers(table), table.error)
    repeats = _repeated_headers(table)
    return data.rows(np.flatnonzero(~repeats)) if repeats.any() else data


def _repeated_headers(table: Table) -> Array:
    """The rows that joining files leaves: the header again, in words that no other row has."""
    none = np.zeros(len(table.codes), bool)
    if len(table.header) < 2 or any(truth_in(name) is not None for name in table.header):
        return none
    # A joined file keeps its byte order mark.
    places = {name: place for place, name in enumerate(table.header)}
    heads = np.array([places.get(word.lstrip("\ufeff"), -1) for word in table.words])
    if not np.isin(range(len(table.header)), heads).all():
        return none
    matches = sum((heads[column] == place for place, column in enumerate(table.codes.T)), 0 * none)
    return matches > 0 if np.isin(matches, (0, len(table.header))).all() else none


def _error_in_memory(row: int | None, problem: str) -> InputError:
    return InputError("<table>", None if row is None else row + 1, problem)


def from_matrix(matrix: Array, names: Sequence[object] | None = None) -> Data:
    """Columns with no names are x0, x1 and so on."""
    if matrix.ndim != 2:
        raise UsageError("a table is a path, a data frame, a mapping of columns or a matrix")
    names = [f"x{place}" for place in range(matrix.shape[1])] if names is None else names
    if matrix.dtype.kind not in "biuf":
        return _from_columns(names, list(matrix.T))
    codes, numbers = _coded_numbers(matrix)
    return Data([tidy(str(name)) for name in names], codes, [], numbers, _error_in_memory)


def _coded_numbers(values: Array) -> tuple[Array, Array]:
    """Small whole numbers are their own codes, which saves eleven bytes in twelve."""
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.uint8)
    gaps = values != values
    if ((codes == values) | gaps).all() and codes.max(initial=0) < 255:
        codes[gaps] = 255
        return codes, np.append(np.arange(255.0), np.nan)
    numbers = np.where(np.isfinite(values), values, np.nan).astype(float).ravel()
    if values.dtype == np.float32:
        # So that a rule's 0.1 is the column's 0.1.
        distinct, places = np.unique(values.ravel(), return_inverse=True)
        numbers = np.where(np.isnan(numbers), np.nan, distinct.astype(str).astype(float)[places])
    positions = np.arange(values.size, dtype=np.min_scalar_type(values.size))
    return positions.reshape(values.shape), numbers


def _from_columns(names: Sequence[object], columns: Sequence[Any]) -> Data:
    arrays = [np.asarray(column) for column in columns]
    if not arrays or any(array.ndim != 1 or len(array) != len(arrays[0]) for array in arrays):
        raise UsageError("a table needs columns of one length, each with a name of its own")
    code_of: dict[str, int] = {}
    coded: dict[int, Array] = {}
    for place, array in enumerate(arrays):
        if array.dtype.kind not in "biuf":
            cells = ("" if cell is None else str(cell).strip() for cell in array.tolist())
            coded[place] = np.array([code_of.setdefault(cell, len(code_of)) for cell in cells])
    words = ["" if word in ("<NA>", "NaT") else word for word in code_of]
    numbers = [np.array([number_in(word, decimal_comma=False) for word in words], float)]
    first = len(words)
    for place, array in enumerate(arrays):
        if place not in coded:
            codes, own = _coded_numbers(array)
            coded[place] = np.add(codes, first, dtype=np.min_scalar_type(first + len(own)))
            numbers.append(own)
            first += len(own)
    codes = np.empty((len(arrays[0]), len(arrays)), np.min_scalar_type(first), order="F")
    for place, column in coded.items():
        codes[:, place] = column
    titles = [tidy(str(name)) for name in names]
    return Data(titles, codes, words, np.concatenate(numbers), _error_in_memory)
