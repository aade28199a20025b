"""Starting the right provers for a task."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial

from lbmsolve.solve.engine_factory import EngineFactory
from lbmsolve.solve.portfolio import PROVER, Shares, may_be_linear
from lbmsolve.solve.prover_runners import LinearRunner, OptimiserRunner, ProverRunner
from lbmsolve.solve.runners import Runner
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.support.files import FilePath, require_writable


@contextmanager
def running_provers(
    shared: SharedState, factory: EngineFactory, plan: list[Shares], proof: FilePath | None
) -> Iterator[list[Runner]]:
    """The provers for the plan's first cores. With a proof to write, there is only one."""
    if PROVER not in plan[0]:
        yield []
        return
    if proof is not None:
        require_writable(proof)
    with ExitStack() as stack:
        if shared.task.clauses.soft_total:
            yield [stack.enter_context(closing(OptimiserRunner(shared, factory)))]
            return
        from lbmsolve.provers.cdcl import CADICAL, KISSAT, decide

        # Kissat is the faster, but PySAT gives no proofs for it.
        names = [KISSAT, CADICAL] if proof is None else [CADICAL]
        turns: list[Runner] = []
        for name in names[: sum(PROVER in shares for shares in plan)]:
            job = partial(decide, shared.task.clauses, name, proof is not None)
            turns.append(stack.enter_context(closing(ProverRunner(job, shared, proof))))
        yield turns


def running_linear(
    shared: SharedState, plan: list[Shares]
) -> AbstractContextManager[LinearRunner | None]:
    is_wanted = PROVER in plan[0] and may_be_linear(shared.task.clauses)
    return closing(LinearRunner(shared)) if is_wanted else nullcontext()
