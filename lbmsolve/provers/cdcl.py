"""Deciding hard clauses by conflict-driven clause learning."""

from typing import Any

import numpy as np
import pysolvers
from pysat.solvers import Cadical195, Kissat404

from lbmsolve.logic.clauses import Clauses
from lbmsolve.provers.drat import read_binary_drat
from lbmsolve.provers.messages import Model, ProofSteps, Refuted, Send, model_values
from lbmsolve.support.arrays import Array

_SPARSE = 1000
KISSAT, CADICAL = "Kissat (PySAT)", "CaDiCaL (PySAT)"


def decide(clauses: Clauses, name: str, with_proof: bool, send: Send) -> None:
    compact, used = clauses.select(clauses.hard), np.arange(clauses.variable_count)
    # Renumbering sends a solver down another path than it takes alone, so only memory excuses it.
    if clauses.variable_count > _SPARSE + len(compact.literals):
        compact, used = compact.compacted()
    solver = Kissat404() if name == KISSAT else Cadical195(with_proof=with_proof)
    for clause in compact.rows():
        solver.add_clause(clause)
    if solver.solve():
        values = np.zeros(clauses.variable_count, bool)
        values[used] = model_values(solver.get_model(), len(used))
        send(Model(values, name))
        return
    if with_proof:
        _send_proof(solver, used, send)
    send(Refuted(name))


def _send_proof(solver: Any, used: Array, send: Send) -> None:
    # `get_proof` would hold every line in memory, after a slow loop over the bytes.
    pysolvers.flushpr(solver.prfp)
    solver.prfile.seek(0)
    original = np.concatenate([[0], used + 1])
    for literals, deletions in read_binary_drat(solver.prfile):
        send(ProofSteps(original[np.abs(literals)] * np.sign(literals), deletions))
    # CaDiCaL leaves out the empty clause when the input already holds a conflict.
    send(ProofSteps(np.zeros(1, np.int64), np.zeros(1, bool)))
