"""Starting the right provers for a task."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from lbmsolve.solve.engine_factory import EngineFactory
from lbmsolve.solve.portfolio import PROVER, Shares, may_be_linear
from lbmsolve.solve.prover_runners import LinearRunner, ProverRunner
from lbmsolve.solve.runners import Runner
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.support.files import FilePath, require_writable


@contextmanager
def running_provers(
    shared: SharedState, factory: EngineFactory, plan: list[Shares], proof: FilePath | None
) -> Iterator[tuple[list[Runner], LinearRunner | None]]:
    """The provers for the plan's first cores, and the linear search. A proof needs just one."""
    if PROVER not in plan[0]:
        yield [], None
        return
    if proof is not None:
        require_writable(proof)
    clauses, names = shared.task.clauses, shared.task.problem.names
    if clauses.soft_total:
        from lbmsolve.provers.optimise import OPTIMISER

        provers, simplifier = [OPTIMISER], factory
    else:
        from lbmsolve.provers.cdcl import sat_provers

        provers, simplifier = sat_provers(proof is not None), None
    with ExitStack() as stack:
        runners: list[Runner] = []
        for prover in provers[: sum(PROVER in shares for shares in plan)]:
            runners.append(runner := stack.enter_context(closing(ProverRunner(shared, proof))))
            runner.start(prover, simplifier)
        if names is not None and clauses.variable_count > len(names) and proof is None:
            from lbmsolve.solve.diagram_runner import ProverAndDiagram

            runners[0] = ProverAndDiagram(runners[0], shared)
        linear = stack.enter_context(closing(LinearRunner(shared)))
        yield runners, linear if may_be_linear(clauses) else None
