"""Starting the right prover for a task, and keeping its proof."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO

from lbmsolve.formats.dimacs_writer import write_dimacs
from lbmsolve.formats.drat import drat_lines
from lbmsolve.provers.bounds import Hints
from lbmsolve.provers.drat import ProofSteps
from lbmsolve.provers.process import ProverProcess
from lbmsolve.solve.board import Board
from lbmsolve.solve.turns import ProverTurn
from lbmsolve.support.files import FilePath, atomic_write


class _NoProofError(Exception):
    """Abandons the proof's file, which leaves any earlier one as it was."""


@contextmanager
def running_prover(board: Board, proof: FilePath | None) -> Iterator[ProverTurn]:
    clauses, hints = board.task.clauses, None
    with suppress(_NoProofError), ExitStack() as stack:
        stream = None if proof is None else stack.enter_context(atomic_write(proof))
        if clauses.soft_total:
            from lbmsolve.provers.optimise import optimise

            hints = Hints(clauses.variable_count)
            job = partial(optimise, clauses, hints)
        else:
            from lbmsolve.provers.cdcl import decide

            writer = partial(_write_steps, stream) if stream else None
            job = partial(decide, clauses, writer)
        process = ProverProcess(job, keep_open=[stream.fileno()] if stream else [])
        stack.callback(process.close)
        yield ProverTurn(process, hints, board)
        if board.refutation is None:
            raise _NoProofError
        if proof is not None and not board.task.has_own_clauses:
            with atomic_write(f"{proof}.cnf") as beside:
                write_dimacs(beside, clauses)
            board.events.put(f"the proof refutes the clauses in {proof}.cnf")


def _write_steps(stream: BinaryIO, steps: ProofSteps) -> None:
    stream.write(drat_lines(*steps))
    stream.flush()
