"""The writer of DRAT proofs, as text."""

import numpy as np

from lbmsolve.formats.dimacs_writer import clause_lines
from lbmsolve.support.arrays import Array, Bools


def drat_lines(literals: Array, deletions: Bools) -> bytes:
    """`literals` holds each step's clause and a 0; `deletions` marks the steps that delete."""
    text = np.frombuffer(clause_lines(literals), np.uint8)
    line_begins = np.concatenate([[0], np.flatnonzero(text == ord("\n"))[:-1] + 1])
    marks = np.tile(np.frombuffer(b"d ", np.uint8), np.count_nonzero(deletions))
    return np.insert(text, np.repeat(line_begins[deletions], 2), marks).tobytes()
