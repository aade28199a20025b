"""A decision diagram as a second prover, for formulas whose clauses needed helper variables.

Clause learning cannot count, so it may never prove the optimum under `atmost(50, ...)`, or that two
parities conflict. A diagram of the formulas themselves does so in seconds.
"""

import math
import time
from collections.abc import Iterator

import numpy as np

from lbmsolve.counting.diagram import NAME, Diagram
from lbmsolve.logic.factors import condition, hard_factors, soft_factors
from lbmsolve.logic.knowledge import groups_of
from lbmsolve.solve.portfolio import PROVER
from lbmsolve.solve.prover_runners import PROVER_SLICE
from lbmsolve.solve.runners import Runner
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.support.scheduler import Scheduler

# Seconds that the prover has to itself.
_HEAD_START = 0.2


class ProverAndDiagram:
    """Splits the prover's time evenly with the diagram, until that is built or given up."""

    def __init__(self, prover: Runner, shared: SharedState) -> None:
        self._prover, self._shared = prover, shared
        self._work = self._solve()
        self._due = Scheduler({NAME: _HEAD_START, PROVER: 0.0})
        self.spent = 0.0

    def run_slice(self, share: float) -> bool:
        name, going_on, began = self._due.pick(), True, time.monotonic()
        if name == PROVER:
            # Below a whole share the prover pauses after its time slice, which frees the core.
            going_on = self._prover.run_slice(share / 2 if self._due[NAME] < math.inf else share)
        elif not any(time.monotonic() > began + PROVER_SLICE for _ in self._work):
            self._due[NAME] = math.inf
        self._due.charge(name, seconds := time.monotonic() - began)
        self.spent += seconds
        return going_on

    def _solve(self) -> Iterator[None]:
        shared, groups = self._shared, groups_of(self._shared.task.problem)
        settled = condition(
            hard_factors(groups) + soft_factors(groups), shared.task.assumed.tolist()
        )
        diagram = Diagram(settled.factors if settled else [])
        yield from diagram.build()
        if settled is None or (diagram.is_built and diagram.best_count == 0):
            shared.refute(NAME, shared.search_seconds())
        elif diagram.is_built:
            values = settled.world(shared.task.clauses.variable_count)
            values[np.array(diagram.variables, int) - 1] = diagram.best_worlds([0])[0]
            shared.prove_bound(settled.cost + diagram.least_cost)
            shared.offer(values, (NAME,), shared.search_seconds())
