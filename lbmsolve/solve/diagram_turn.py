"""A decision diagram as a second prover, for formulas whose clauses needed helper variables.

Clause learning cannot count, so it may never prove the optimum under `atmost(50, ...)`, or that two
parities conflict. A diagram of the formulas themselves does so in seconds.
"""

import time
from collections.abc import Iterator

import numpy as np

from lbmsolve.counting.diagram import NAME, Diagram
from lbmsolve.logic.factors import condition, hard_factors, soft_factors
from lbmsolve.logic.knowledge import groups_of
from lbmsolve.solve.board import Board
from lbmsolve.solve.prover_turns import PROVER_TURN
from lbmsolve.solve.turns import Turn

# Seconds that the prover has to itself.
_HEAD_START = 0.2


class ProverAndDiagram:
    """Splits the prover's time evenly with the diagram, until that is built or given up."""

    def __init__(self, prover: Turn, board: Board) -> None:
        self._prover, self._board = prover, board
        self._work: Iterator[None] | None = self._solve()
        self.spent = self._building = 0.0

    def take(self, share: float) -> bool:
        going_on = True
        if self._work is None or self._prover.spent < self._building + _HEAD_START:
            # Below a whole share the prover pauses after its turn, which frees the core.
            going_on = self._prover.take(share / 2 if self._work else share)
        else:
            began = time.monotonic()
            if not any(time.monotonic() > began + PROVER_TURN for _ in self._work):
                self._work = None
            self._building += time.monotonic() - began
        self.spent = self._prover.spent + self._building
        return going_on

    def _solve(self) -> Iterator[None]:
        board, groups = self._board, groups_of(self._board.task.problem)
        settled = condition(
            hard_factors(groups) + soft_factors(groups), board.task.assumed.tolist()
        )
        diagram = Diagram(settled.factors if settled else [])
        yield from diagram.build()
        if settled is None or (diagram.is_built and diagram.best_count == 0):
            board.refute(NAME, board.search_seconds())
        elif diagram.is_built:
            values = settled.world(board.task.clauses.variable_count)
            values[np.array(diagram.variables, int) - 1] = diagram.best_worlds([0])[0]
            board.prove_bound(settled.cost + diagram.least_cost)
            board.offer(values, (NAME,), board.search_seconds())
