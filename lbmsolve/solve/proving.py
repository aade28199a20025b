"""Starting the right provers for a task."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from lbmsolve.provers.bounds import Hints
from lbmsolve.provers.process import ProverProcess
from lbmsolve.solve.board import Board
from lbmsolve.solve.portfolio import PROVER, Shares
from lbmsolve.solve.turns import ProverTurn
from lbmsolve.support.files import FilePath, require_writable


@contextmanager
def running_provers(
    board: Board, plan: list[Shares], proof: FilePath | None
) -> Iterator[list[ProverTurn]]:
    """The provers for the plan's first cores. With a proof to write, there is only one."""
    if PROVER not in plan[0]:
        yield []
        return
    clauses, hints = board.task.clauses, None
    if proof is not None:
        require_writable(proof)
    if clauses.soft_total:
        from lbmsolve.provers.optimise import optimise

        hints = Hints(clauses.variable_count)
        jobs = [partial(optimise, clauses, hints)]
    else:
        from lbmsolve.provers.cdcl import CADICAL, KISSAT, decide

        # Kissat is the faster, but PySAT gives no proofs for it.
        names = [KISSAT, CADICAL] if proof is None else [CADICAL]
        jobs = [partial(decide, clauses, name, proof is not None) for name in names]
    with ExitStack() as stack:
        turns = []
        for job in jobs[: sum(PROVER in shares for shares in plan)]:
            process = ProverProcess(job)
            stack.callback(process.close)
            turns.append(ProverTurn(process, board, hints, proof))
        yield turns
