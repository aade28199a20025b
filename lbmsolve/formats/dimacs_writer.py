"""The writer of DIMACS CNF and header-less WCNF."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from lbmsolve.formats.numbers import format_integers
from lbmsolve.logic.clauses import Clauses, signed_literals
from lbmsolve.support.arrays import Array, Bools

_BATCH = 1 << 15


def assignment_pieces(values: Bools, separator: bytes) -> Iterator[str]:
    """Signed literals, each followed by the separator, some thousands at a time."""
    for first in range(0, len(values), _BATCH):
        literals = signed_literals(values[first : first + _BATCH], first + 1)
        yield format_integers(literals, separator).decode()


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
        ends, batch = starts - starts[0], slice(first, first + _BATCH)
        text = clause_lines(np.insert(literals, ends[1:], 0))
        if weighted:
            weights = np.where(clauses.hard[batch], "h", clauses.weights[batch].astype(object))
            layout = "%s " + text[:-1].decode().replace("\n", "\n%s ") + "\n"
            text = (layout % tuple(weights.tolist())).encode()
        stream.write(text)
