"""Deciding hard clauses by conflict-driven clause learning."""

import ctypes
import tempfile
from functools import partial
from typing import Any

import numpy as np
import pysolvers
from pysat.solvers import Cadical195, Kissat404

from lbmsolve.logic.terms import ONLY_CLAUSES, Terms
from lbmsolve.provers.drat import read_binary_drat
from lbmsolve.provers.messages import Model, ProofSteps, Refuted, Send, model_values
from lbmsolve.provers.protocol import Prover
from lbmsolve.support.arrays import Array

_LIBC = ctypes.CDLL(None)
KISSAT, CADICAL = "Kissat (PySAT)", "CaDiCaL (PySAT)"
# Once the parent has had any part of a proof, a failure ends the run. Before, the engines go on.
_EMPTY_PART = ProofSteps(np.zeros(0, np.int64), np.zeros(0, bool))


def sat_provers(with_proof: bool) -> list[Prover]:
    """Kissat is the faster, but PySAT gives no proofs for it."""
    names = [CADICAL] if with_proof else [KISSAT, CADICAL]
    return [Prover(partial(decide, name, with_proof), ONLY_CLAUSES) for name in names]


def decide(name: str, with_proof: bool, terms: Terms, _: object, send: Send) -> None:
    clauses = terms.clauses
    compact, used = clauses.select(clauses.hard), np.arange(clauses.variable_count)
    # Renumbering sends a solver down another path than it takes alone, so only memory excuses it.
    if compact.is_sparse:
        compact, used = compact.compacted()
    try:
        solver = Kissat404() if name == KISSAT else Cadical195(with_proof=with_proof)
    except OSError:  # There is no temporary file for the proof.
        send(_EMPTY_PART)
        raise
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
    send(_EMPTY_PART)
    # `get_proof` would hold every line in memory, after a slow loop over the bytes.
    pysolvers.flushpr(solver.prfp)
    if _has_failed(solver.prfp):
        raise OSError(
            f"its temporary file in {tempfile.gettempdir()} was cut short; "
            "set TMPDIR to a folder with more room"
        )
    solver.prfile.seek(0)
    original = np.concatenate([[0], used + 1])
    for literals, deletions in read_binary_drat(solver.prfile):
        send(ProofSteps(original[np.abs(literals)] * np.sign(literals), deletions))
    # CaDiCaL leaves out the empty clause when the input already holds a conflict.
    send(ProofSteps(np.zeros(1, np.int64), np.zeros(1, bool)))


def _has_failed(capsule: object) -> bool:
    """Whether any write to this C `FILE` ever failed, which neither CaDiCaL nor PySAT reports."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    file = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    return bool(_LIBC.ferror(ctypes.c_void_p(file)))
