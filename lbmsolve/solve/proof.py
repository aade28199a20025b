"""Saving a DRAT proof as the prover sends it."""

import io
import os
from pathlib import Path

from lbmsolve.formats.dimacs_writer import write_dimacs
from lbmsolve.formats.drat import drat_lines
from lbmsolve.provers.messages import Failed, Message, ProofSteps, Refuted
from lbmsolve.provers.process import ProverProcess
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.solve.task import Task
from lbmsolve.support.errors import LbmError, UsageError
from lbmsolve.support.files import FilePath, atomic_write, compressed_write, require_writable
from lbmsolve.support.supervisor import POLL, OutOfTimeError


def _clauses_path(proof: FilePath) -> Path:
    return Path(f"{os.fspath(proof)}.cnf")


def require_room_for_clauses(proof: FilePath, task: Task) -> None:
    """The user did not name the file for the clauses, so it must be new or hold them already."""
    if task.has_own_clauses:
        return
    if not os.path.lexists(beside := _clauses_path(proof)):
        require_writable(beside)
        return
    write_dimacs(text := io.BytesIO(), task.clauses)
    is_same_size = beside.is_file() and beside.stat().st_size == text.tell()
    if not (is_same_size and beside.read_bytes() == text.getvalue()):
        raise UsageError(
            f"the clauses that the proof refutes would overwrite {beside}; "
            "move that file, or give the proof another name"
        )


def save_proof(
    path: FilePath, first: ProofSteps, process: ProverProcess, shared: SharedState
) -> Refuted | None:
    """Returns the refutation once all of its proof is saved, or None if the run ends first."""
    message: Message | None = first
    try:
        with compressed_write(path) as stream:
            while not isinstance(message, Refuted):
                if shared.closing.is_set():
                    raise OutOfTimeError  # It leaves any earlier file as it was.
                if isinstance(message, Failed):
                    raise LbmError(f"{path}: no proof was written: {message.reason}")
                if isinstance(message, ProofSteps) and len(message.literals):
                    stream.write(drat_lines(*message))
                message = process.receive(POLL)
            _save_clauses(path, shared)  # First, as the proof is of no use without them.
    except OutOfTimeError:
        return None
    return message


def _save_clauses(proof: FilePath, shared: SharedState) -> None:
    beside = _clauses_path(proof)
    if shared.task.has_own_clauses:
        if beside.exists():
            shared.events.put(f"the proof refutes the input itself; {beside} is not from this run")
        return
    require_room_for_clauses(proof, shared.task)  # A file may have appeared during the search.
    if not beside.exists():
        with atomic_write(beside) as stream:
            write_dimacs(stream, shared.task.clauses)
    shared.events.put(f"the proof refutes the clauses in {beside}")
