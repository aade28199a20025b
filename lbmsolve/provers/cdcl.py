"""Deciding hard clauses by conflict-driven clause learning."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pysolvers
from pysat.solvers import Cadical195, Kissat404

from lbmsolve.logic.clauses import Clauses
from lbmsolve.provers.drat import ProofSteps, read_binary_drat
from lbmsolve.provers.messages import Model, Refuted, Send, model_values
from lbmsolve.support.arrays import Array

KISSAT, CADICAL = "Kissat (PySAT)", "CaDiCaL (PySAT)"
ProofWriter = Callable[[ProofSteps], None]


def decide(clauses: Clauses, name: str, write_proof: ProofWriter | None, send: Send) -> None:
    compact, used = clauses.select(clauses.hard).compacted()
    solver = Kissat404() if name == KISSAT else Cadical195(with_proof=write_proof is not None)
    for clause in compact.rows():
        solver.add_clause(clause)
    if solver.solve():
        values = np.zeros(clauses.variable_count, bool)
        values[used] = model_values(solver.get_model(), len(used))
        send(Model(values, name))
        return
    if write_proof:
        _copy_proof(solver, used, write_proof)
    send(Refuted(name))


def _copy_proof(solver: Any, used: Array, write_proof: ProofWriter) -> None:
    # `get_proof` would hold every line in memory, after a slow loop over the bytes.
    pysolvers.flushpr(solver.prfp)
    solver.prfile.seek(0)
    original = np.concatenate([[0], used + 1])
    for literals, deletions in read_binary_drat(solver.prfile):
        write_proof(ProofSteps(original[np.abs(literals)] * np.sign(literals), deletions))
    # CaDiCaL leaves out the empty clause when the input already holds a conflict.
    write_proof(ProofSteps(np.zeros(1, np.int64), np.zeros(1, bool)))
