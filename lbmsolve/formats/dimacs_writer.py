"""The writer of DIMACS CNF and header-less WCNF."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from lbmsolve.formats.numbers import format_integers
from lbmsolve.logic.clauses import Clauses
from lbmsolve.support.arrays import Array

_BATCH = 1 << 15


def clause_lines(terminated: Array) -> bytes:
    """Literals in which a 0 ends each clause, as one clause a line."""
    return format_integers(terminated, np.where(terminated == 0, ord("\n"), ord(" ")))


def write_dimacs(
    stream: BinaryIO, clauses: Clauses, *, weighted: bool = False, comments: Iterable[str] = ()
) -> None:
    stream.write("".join(f"c {comment}\n" for comment in comments).encode())
    if not weighted:
        stream.write(f"p cnf {clauses.variable_count} {len(clauses)}\n".encode())
    for first in range(0, len(clauses), _BATCH):
        starts = clauses.starts[first : first + _BATCH + 1]
        literals = clauses.literals[starts[0] : starts[-1]]
        text = clause_lines(np.insert(literals, starts[1:] - starts[0], 0))
        if weighted:
            batch = slice(first, first + _BATCH)
            rows = zip(
                clauses.hard[batch].tolist(),
                clauses.weights[batch].tolist(),
                text.splitlines(keepends=True),
                strict=True,
            )
            text = b"".join(
                b"h " + line if hard else b"%d %b" % (weight, line) for hard, weight, line in rows
            )
        stream.write(text)
