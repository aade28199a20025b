"""Tables of worlds: one a row, with a ground proposition in each column."""

import csv
import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbmsolve.formats.cells import MISSING_WORDS, truth_in
from lbmsolve.formats.table import Table
from lbmsolve.qbbn.program import Program
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import InputError

UNKNOWN = -1
_NEITHER = -2

# Makes the error for a row of the data, or for its header.
Blame = Callable[[int | None, str], InputError]


class Worlds(NamedTuple):
    names: list[str]
    # int8, a row for each world: 1, 0, or -1 for unknown.
    values: Array

    def csv(self, header: bool = True) -> bytes:
        text = io.StringIO()
        if header:
            csv.writer(text, lineterminator="\n").writerow(self.names)
        cells = np.full((len(self.values), len(self.names), 2), ord(","), np.uint8)
        cells[..., 0] = np.where(self.values == UNKNOWN, 0, self.values + ord("0"))
        cells[:, -1, 1] = ord("\n")
        return text.getvalue().encode() + cells.tobytes().replace(b"\0", b"")


def _meaning(cell: str) -> int:
    truth = truth_in(cell)
    return UNKNOWN if cell.casefold() in MISSING_WORDS else _NEITHER if truth is None else truth


def parse_worlds(table: Table, program: Program) -> tuple[Worlds, Blame]:
    values = np.array(list(map(_meaning, table.words)), np.int8)[table.codes.T].T
    if values.size and values.min() == _NEITHER:
        row, position = divmod(int(values.argmin()), len(table.header))
        cell = table.words[table.codes[row, position]]
        problem = f"expected 1, 0 or an empty cell, found '{cell[:40]}'"
        raise table.error(row, f"{problem} under {table.header[position]}")
    return Worlds(table.header, values), table.error
