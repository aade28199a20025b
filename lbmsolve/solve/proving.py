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
from lbmsolve.solve.portfolio import PROVER, Shares
from lbmsolve.solve.turns import ProverTurn
from lbmsolve.support.files import FilePath, atomic_write


class _NoProofError(Exception):
    """Abandons the proof's file, which leaves any earlier one as it was."""


@contextmanager
def running_provers(
    board: Board, plan: list[Shares], proof: FilePath | None
) -> Iterator[list[ProverTurn]]:
    """The provers for the plan's first cores. With a proof to write, there is only one."""
    if PROVER not in plan[0]:
        yield []
        return
    clauses, hints = board.task.clauses, None
    with suppress(_NoProofError), ExitStack() as stack:
        stream = None if proof is None else stack.enter_context(atomic_write(proof))
        if clauses.soft_total:
            from lbmsolve.provers.optimise import optimise

            hints = Hints(clauses.variable_count)
            jobs = [partial(optimise, clauses, hints)]
        else:
            from lbmsolve.provers.cdcl import CADICAL, KISSAT, decide

            # Kissat is the faster, but PySAT gives no proofs for it.
            names = [CADICAL] if stream else [KISSAT, CADICAL]
            writer = partial(_write_steps, stream) if stream else None
            jobs = [partial(decide, clauses, name, writer) for name in names]
        turns = []
        for job in jobs[: sum(PROVER in shares for shares in plan)]:
            process = ProverProcess(job, keep_open=[stream.fileno()] if stream else [])
            stack.callback(process.close)
            turns.append(ProverTurn(process, hints, board))
        yield turns
        if board.refutation is None:
            raise _NoProofError
        if proof is not None and not board.task.has_own_clauses:
            with atomic_write(f"{proof}.cnf") as beside:
                write_dimacs(beside, clauses)
            board.events.put(f"the proof refutes the clauses in {proof}.cnf")


def _write_steps(stream: BinaryIO, steps: ProofSteps) -> None:
    stream.write(drat_lines(*steps))
    stream.flush()
