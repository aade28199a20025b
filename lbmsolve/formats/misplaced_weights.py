"""Telling a WCNF under a `p cnf` header from a CNF. Each function gives a line that shows it."""

import numpy as np

from lbmsolve.logic.problem import Cnf
from lbmsolve.support.arrays import Array

# Among fewer clauses, all may begin with a positive literal by chance.
_TELLING_CLAUSES = 20


def line_above_count(cnf: Cnf, declared: int) -> int | None:
    """A header that is merely too small is passed by negative or later literals too."""
    if cnf.clauses.variable_count <= declared or (firsts := _positive_firsts(cnf)) is None:
        return None
    clauses = cnf.clauses
    highest = int(np.abs(np.delete(clauses.literals, firsts)).max(initial=0))
    # If the count is wrong on either reading, the next number up is still a likely variable.
    ceiling = declared if highest <= declared else highest + 1
    filled = clauses.lengths > 0
    is_weight = (clauses.literals[firsts] > ceiling) & (clauses.lengths[filled] > 1)
    return int(cnf.lines[filled][is_weight.argmax()]) if is_weight.any() else None


def line_within_count(cnf: Cnf, is_named_wcnf: bool) -> int | None:
    """Small weights show by the file's name, or as the only variables that a clause has twice."""
    clauses = cnf.clauses
    if (firsts := _positive_firsts(cnf)) is None or (clauses.lengths < 2).any():
        return None
    if is_named_wcnf:
        return int(cnf.lines[0])
    if len(clauses) < _TELLING_CLAUSES:
        return None
    variables = np.abs(clauses.literals)
    repeats_first = variables == np.repeat(variables[firsts], clauses.lengths)
    repeats_first[firsts] = False
    if not repeats_first.any():
        return None
    rows = np.repeat(np.arange(len(clauses)), clauses.lengths)
    later = np.delete(rows * (clauses.variable_count + 1) + variables, firsts)
    if not np.diff(np.sort(later)).all():
        return None
    return int(cnf.lines[rows[repeats_first.argmax()]])


def _positive_firsts(cnf: Cnf) -> Array | None:
    """Where the clauses begin, if each begins with a number that could be a weight."""
    clauses = cnf.clauses
    firsts: Array = clauses.starts[:-1][clauses.lengths > 0]
    return firsts if len(firsts) and (clauses.literals[firsts] > 0).all() else None
