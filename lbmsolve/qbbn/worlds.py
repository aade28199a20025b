"""Tables of worlds: one a row, with a ground proposition in each column."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbmsolve.formats.cells import MISSING_WORDS, truth_in
from lbmsolve.formats.table import Table
from lbmsolve.qbbn.gates import ancestry
from lbmsolve.qbbn.grounding import Grounding
from lbmsolve.qbbn.limits import Budget
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import InputError

UNKNOWN = -1
_NEITHER = -2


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


def simulate(grounding: Grounding, count: int, missing: float, seed: int) -> Iterator[Worlds]:
    """Worlds from the prior, some at a time."""
    from lbmsolve.qbbn.sampling.circuit import flatten
    from lbmsolve.qbbn.sampling.forward import batches

    nodes = grounding.everything()
    if not nodes:
        raise InputError(grounding.program.source, None, "there is nothing but certain facts")
    grounding.extend(Budget())
    needed = ancestry(grounding.gates, nodes).sequence
    circuit, sequence = flatten({node: grounding.gates[node] for node in needed})
    place = {node: position for position, node in enumerate(sequence)}
    names, columns = list(map(grounding.name, nodes)), [place[node] for node in nodes]
    rng = np.random.default_rng(seed)
    hider = rng.spawn(1)[0]
    for words, _ in batches(circuit, rng):
        octets = np.ascontiguousarray(words[: count // 64 + 1, columns]).view(np.uint8)
        bits = np.unpackbits(octets.reshape(len(octets), len(nodes), 8), axis=2)
        values = bits.transpose(0, 2, 1).reshape(-1, len(nodes))[:count].astype(np.int8)
        if missing:
            values[hider.random(values.shape, np.float32) < missing] = UNKNOWN
        yield Worlds(names, values)
        count -= len(values)
        if not count:
            return


def _meaning(cell: str) -> int:
    truth = truth_in(cell)
    return UNKNOWN if cell.casefold() in MISSING_WORDS else _NEITHER if truth is None else truth


def parse_worlds(table: Table) -> Worlds:
    values = np.array(list(map(_meaning, table.words)), np.int8)[table.codes.T].T
    if values.size and values.min() == _NEITHER:
        row, position = divmod(int(values.argmin()), len(table.header))
        cell = table.words[table.codes[row, position]]
        problem = f"expected 1, 0 or an empty cell, found '{cell[:40]}'"
        raise table.error(row, f"{problem} under {table.header[position]}")
    return Worlds(table.header, values)
