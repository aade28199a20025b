"""Starting the right provers for a task."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial

from lbmsolve.solve.board import Board
from lbmsolve.solve.portfolio import PROVER, Shares, may_be_linear
from lbmsolve.solve.prover_turns import LinearTurn, OptimiserTurn, ProverTurn
from lbmsolve.solve.turns import Turn
from lbmsolve.solve.workshop import Workshop
from lbmsolve.support.files import FilePath, require_writable


@contextmanager
def running_provers(
    board: Board, workshop: Workshop, plan: list[Shares], proof: FilePath | None
) -> Iterator[list[Turn]]:
    """The provers for the plan's first cores. With a proof to write, there is only one."""
    if PROVER not in plan[0]:
        yield []
        return
    if proof is not None:
        require_writable(proof)
    with ExitStack() as stack:
        if board.task.clauses.soft_total:
            yield [stack.enter_context(closing(OptimiserTurn(board, workshop)))]
            return
        from lbmsolve.provers.cdcl import CADICAL, KISSAT, decide

        # Kissat is the faster, but PySAT gives no proofs for it.
        names = [KISSAT, CADICAL] if proof is None else [CADICAL]
        turns: list[Turn] = []
        for name in names[: sum(PROVER in shares for shares in plan)]:
            job = partial(decide, board.task.clauses, name, proof is not None)
            turns.append(stack.enter_context(closing(ProverTurn(job, board, proof))))
        yield turns


def running_linear(board: Board, plan: list[Shares]) -> AbstractContextManager[LinearTurn | None]:
    is_wanted = PROVER in plan[0] and may_be_linear(board.task.clauses)
    return closing(LinearTurn(board)) if is_wanted else nullcontext()
