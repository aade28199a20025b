"""CSV tables as spreadsheets save them: any common separator, a title, blank rows and columns."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from lbmsolve.support.errors import InputError
from lbmsolve.support.files import FilePath, display_name, read_blocks

_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 30
_NOT_UTF8 = "this is not UTF-8 text; save it as CSV UTF-8"


@dataclass(frozen=True)
class Table:
    """Cells are stripped of surrounding space, and blank rows are left out."""

    source: str
    header: list[str]
    header_line: int
    columns: list[list[str]]
    _text: str
    _separator: str

    def error(self, row: int | None, problem: str) -> InputError:
        """An error at a data row, counted from 0, or at the header."""
        if row is None:
            return InputError(self.source, self.header_line, problem)
        lines = (n for n, _ in _filled_rows(self._text, self._separator) if n > self.header_line)
        return InputError(self.source, next(islice(lines, row, None)), problem)


def read_table(path: FilePath) -> Table:
    source, text = display_name(path), unicodedata.normalize("NFC", "".join(read_blocks(path)))
    if "\0" in text:
        raise InputError(source, 1, _NOT_UTF8)
    try:
        separator, header_line = _layout(source, text)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        header = next(row for row in reader if reader.line_num >= header_line)
        rows = [row for row in reader if row and (row[0].strip() or "".join(row).strip())]
    except csv.Error as error:
        raise InputError(source, None, f"not a CSV table: {error}") from error

    named = [place for place, name in enumerate(header) if name.strip()]
    table = Table(source, [header[i].strip() for i in named], header_line, [], text, separator)
    if len(named) < len(header) or set(map(len, rows)) != {len(header)}:
        unnamed = set(range(max(map(len, rows), default=0))).difference(named)
        for number, row in enumerate(rows):
            if len(row) <= named[-1]:
                raise table.error(number, f"{len(row)} cells, but the header has {len(named)}")
            if any(row[place].strip() for place in unnamed if place < len(row)):
                raise table.error(number, "a cell in a column that the header does not name")
    for number, row in enumerate(rows if "\ufffd" in text else ()):
        if "\ufffd" in "".join(row):
            raise table.error(number, _NOT_UTF8)
    table.columns.extend(list(map(str.strip, map(itemgetter(i), rows))) for i in named)
    return table


def _filled_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader if "".join(row).strip())


def _layout(source: str, text: str) -> tuple[str, int]:
    """The separator that gives the widest table, and the line of the first row that spans it."""
    opening = "\n".join(text.split("\n", 1000)[:1000])
    best: tuple[int, int, str] | None = None
    for separator in _SEPARATORS:
        try:
            filled = islice(_filled_rows(opening, separator), _ROWS_SEARCHED_FOR_HEADER)
            rows = [(line, row) for line, row in filled if not row[0].startswith("#")]
        except csv.Error:
            continue  # With the wrong separator, a wide row is one overlong cell.
        if not rows:
            continue
        counts = [sum(bool(cell.strip()) for cell in row) for _, row in rows]
        # The lower median, so that one row with a stray cell is not taken for the header.
        usual = sorted(counts[len(counts) // 3 :])[(len(counts) - len(counts) // 3 - 1) // 2]
        first = next(i for i, count in enumerate(counts) if count >= usual)
        if counts[first] == 1 and len(rows[-1][1]) > 1:
            first = counts.index(max(counts))
        width = min(counts[first], max(len(row) for _, row in rows[first + 1 :] or rows))
        if best is None or (width, -rows[first][0]) > best[:2]:
            best = (width, -rows[first][0], separator)
    if best is None:
        raise InputError(source, 1, "no header row")
    return best[2], -best[1]
