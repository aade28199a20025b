"""Saving a DRAT proof as the prover sends it."""

from pathlib import Path

from lbmsolve.formats.dimacs_writer import write_dimacs
from lbmsolve.formats.drat import drat_lines
from lbmsolve.provers.messages import Failed, Message, ProofSteps, Refuted
from lbmsolve.provers.process import ProverProcess
from lbmsolve.solve.board import Board
from lbmsolve.support.errors import LbmError
from lbmsolve.support.files import FilePath, atomic_write


class _RunEndedError(Exception):
    """Abandons the proof's file, which leaves any earlier one as it was."""


def save_proof(
    path: FilePath, first: ProofSteps, process: ProverProcess, board: Board
) -> Refuted | None:
    """Returns the refutation once all of its proof is saved, or None if the run ends first."""
    message: Message | None = first
    try:
        with atomic_write(path) as stream:
            while not isinstance(message, Refuted):
                if board.closing.is_set():
                    raise _RunEndedError
                if isinstance(message, Failed):
                    raise LbmError(f"{path}: the prover stopped mid-proof: {message.reason}")
                if isinstance(message, ProofSteps):
                    stream.write(drat_lines(*message))
                message = process.receive(0.02)
    except _RunEndedError:
        return None
    beside = f"{path}.cnf"
    if not board.task.has_own_clauses:
        with atomic_write(beside) as stream:
            write_dimacs(stream, board.task.clauses)
        board.events.put(f"the proof refutes the clauses in {beside}")
    elif Path(beside).exists():
        board.events.put(f"the proof refutes the input itself; {beside} is not from this run")
    return message
