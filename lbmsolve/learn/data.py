"""Columns of cells, from a file, a data frame or an array."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from lbmsolve.formats.table import read_table
from lbmsolve.formats.table_dates import DATE_ORDERS
from lbmsolve.formats.table_extras import ends_in_totals
from lbmsolve.formats.table_numbers import DECIMAL_MARKS
from lbmsolve.learn.cells import Cells, tidy
from lbmsolve.logic.names import quoted, suggestion
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.files import FilePath

# Data frames have no common type, so they are the Any.
TableSource = FilePath | Mapping[str, Iterable[object]] | Any

MAX_SPARSE_CELLS = 500_000_000
# From here up, floats cannot tell whole numbers apart.
EXACT_BELOW = 2**53


def _error_in_memory(row: int | None, problem: str) -> InputError:
    return InputError("<table>", None if row is None else row + 1, problem)


@dataclass(frozen=True, eq=False)
class Data:
    """`codes[row, column]` is the cell's place in `cells`."""

    names: list[str]
    codes: Array
    cells: Cells
    # Makes the error for a row, counted from 0, or for the header.
    error: Callable[[int | None, str], InputError] = _error_in_memory
    # Empty if the table is not a file.
    separator: str = ""
    # The columns that Python handed over as strings.
    string_places: frozenset[int] = frozenset()
    # The decimal mark and the order of dates, if the user stated them.
    decimal: str | None = None
    dates: str | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def rows(self, chosen: Array) -> "Data":
        def error(row: int | None, problem: str) -> InputError:
            return self.error(None if row is None else int(chosen[row]), problem)

        return replace(self, codes=self.codes[chosen], error=error)

    def column(self, name: str) -> Array:
        return self.codes[:, self.place(name)]

    def cell_error(self, name: str, where: Array, problem: str) -> InputError:
        """At the first row that `where` marks. Its cell takes the place of `{}`."""
        row = int(where.argmax())
        cell = self.cells.text(self.column(name)[row])[:40]
        return self.error(row, problem.replace("{}", f"'{cell}' under {quoted(name)}", 1))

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


def load_data(source: TableSource, decimal: str | None = None, dates: str | None = None) -> Data:
    """A path, a pandas or polars frame, a mapping of names to columns, or a matrix."""
    if decimal not in (None, *DECIMAL_MARKS):
        raise UsageError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    if dates not in (None, *DATE_ORDERS):
        raise UsageError(f"the order of dates must be dmy or mdy, not {dates!r}")
    data = source if isinstance(source, Data) else _loaded(source)
    if decimal or dates:
        return replace(data, decimal=decimal or data.decimal, dates=dates or data.dates)
    return data


def _loaded(source: TableSource) -> Data:
    if isinstance(source, str | os.PathLike):
        table = read_table(source, keep_empty=True)
        table = table.rows(np.arange(len(table.codes) - 1)) if ends_in_totals(table) else table
        names, cells = list(map(tidy, table.header)), Cells(table.words)
        data = Data(names, table.codes, cells, table.error, table.separator)
    elif hasattr(source, "tocsr"):  # Before mappings, since one kind of sparse matrix is a dict.
        return _from_matrix(_dense(source))
    elif isinstance(source, Mapping):
        data = _from_columns(list(source), list(source.values()))
    elif hasattr(source, "columns"):
        names = list(source.columns)
        data = _from_columns(names, [source[name] for name in names])
    else:
        return _from_matrix(_array(source))
    seen: set[str] = set()
    for name in data.names:
        if name in seen:
            raise data.error(None, f"two columns are called {quoted(name)}")
        seen.add(name)
    return data


def _dense(sparse: Any) -> Array:
    if sparse.shape[0] * sparse.shape[-1] > MAX_SPARSE_CELLS:
        raise UsageError(f"a sparse matrix may have at most {MAX_SPARSE_CELLS:,} cells")
    summed = sparse.tocsr(copy=True)
    summed.sum_duplicates()
    is_small = np.isin(summed.data, range(255)).all()
    return (summed.astype(np.uint8) if is_small else summed).toarray()  # type: ignore[no-any-return]


def _array(values: Any) -> Array:
    """As objects where one type for all would change some, as it would 1.5 beside "a"."""
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), object)
    array = np.asarray(values)
    is_rounded = array.dtype.kind == "f" and (np.abs(array) >= np.float64(EXACT_BELOW)).any()
    if not isinstance(values, np.ndarray) and (is_rounded or array.dtype.kind == "U"):
        return np.array(values.to_list() if hasattr(values, "to_list") else values, object)
    return array


def _from_matrix(matrix: Array) -> Data:
    """Its columns are x0, x1 and so on."""
    if matrix.ndim != 2:
        raise UsageError("a table is a path, a data frame, a mapping of columns or a matrix")
    names = [f"x{place}" for place in range(matrix.shape[1])]
    if not _fits_floats(matrix):
        return _from_columns(names, list(matrix.T))
    codes, numbers = _coded_numbers(matrix)
    return Data(names, codes, Cells([], numbers))


def _fits_floats(values: Array) -> bool:
    if values.dtype.kind in "iu" and values.itemsize == 8:
        return bool(values.min(initial=0) > -EXACT_BELOW and values.max(initial=0) < EXACT_BELOW)
    return values.dtype.kind in "biuf"


def _coded_numbers(values: Array) -> tuple[Array, Array]:
    """Small whole numbers are their own codes, which saves eleven bytes in twelve."""
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.uint8)
    gaps = values != values
    if ((codes == values) | gaps).all() and codes[~gaps].max(initial=0) < 255:
        codes[gaps] = 255
        return codes, np.append(np.arange(255.0), np.nan)
    numbers = values.astype(float).ravel()
    if values.dtype == np.float32:
        # So that a rule's 0.1 is the column's 0.1.
        distinct, places = np.unique(values.ravel(), return_inverse=True)
        numbers = distinct.astype(str).astype(float)[places]
    positions = np.arange(values.size, dtype=np.min_scalar_type(values.size))
    return positions.reshape(values.shape), numbers


def _numbers_or_words(array: Array) -> tuple[Array | list[str], bool]:
    """Also whether the column holds strings."""
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    if _fits_floats(array):
        return array, False
    # In nanoseconds, `tolist` would give whole numbers.
    cells = (array.astype("datetime64[us]") if array.dtype.kind == "M" else array).tolist()
    cells = [cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in cells]
    words = [cell.strip() if isinstance(cell, str) else _word(cell) for cell in cells]
    known = [cell for cell, word in zip(cells, words, strict=True) if word]
    if all(isinstance(cell, Real | Decimal) and abs(float(cell)) < EXACT_BELOW for cell in known):
        numbers = np.full(len(cells), np.nan)
        numbers[np.array(list(map(bool, words)), bool)] = known
        return numbers, False
    return words, any(isinstance(cell, str) for cell in known)


def _word(cell: object) -> str:
    word = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return "" if word in ("None", "nan", "NaN", "<NA>", "NaT") else word


def _from_columns(names: Sequence[object], columns: Sequence[Any]) -> Data:
    arrays = list(map(_array, columns))
    if not arrays or any(array.ndim != 1 or len(array) != len(arrays[0]) for array in arrays):
        raise UsageError("a table needs columns of one length, each with a name of its own")
    code_of: dict[str, int] = {}
    coded: dict[int, Array] = {}
    numeric, string_places = {}, set()
    for place, (values, has_strings) in enumerate(map(_numbers_or_words, arrays)):
        if isinstance(values, list):
            coded[place] = np.array([code_of.setdefault(word, len(code_of)) for word in values])
            string_places |= {place} if has_strings else set()
        else:
            numeric[place] = values
    first, numbers = len(code_of), [np.zeros(0)]
    for place, values in numeric.items():
        codes, own = _coded_numbers(values)
        coded[place] = np.add(codes, first, dtype=np.min_scalar_type(first + len(own)))
        numbers.append(own)
        first += len(own)
    codes = np.empty((len(arrays[0]), len(arrays)), np.min_scalar_type(first), order="F")
    for place, column in coded.items():
        codes[:, place] = column
    titles, cells = [tidy(str(name)) for name in names], Cells(list(code_of), np.hstack(numbers))
    return Data(titles, codes, cells, string_places=frozenset(string_places))
