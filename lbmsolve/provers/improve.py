"""Local search whose moves are SAT calls, so that it never leaves the feasible assignments.

Each move asks for one violated soft clause, with the solver's phases held at the present
assignment. A loose move asks for nothing else (Nadel's Polosat). A tight move also asks for all
that hold now, and gives up the lightest of each core for as long as the trade still pays.
"""

import random
import time
from collections.abc import Generator, Iterator

import numpy as np
from pysat.solvers import Cadical195

from lbmsolve.logic.clauses import literal_truth, signed_literals
from lbmsolve.provers.bounds import Bounds
from lbmsolve.provers.oracle import Oracle
from lbmsolve.support.arrays import Bools

NAME = "SAT-based search (PySAT)"
_CONFLICTS = 500


def _timed(work: Iterator[None]) -> Generator[None, None, float]:
    """Passes on the work's yields, and returns the seconds that it took between them."""
    seconds, began = 0.0, time.process_time()
    for _ in work:
        seconds += time.process_time() - began
        yield
        began = time.process_time()
    return seconds


class Improver:
    def __init__(self, bounds: Bounds) -> None:
        solver = Cadical195()
        # Eliminated variables would ignore their phases, and cost time in every model.
        solver.configure({"elim": 0, "lucky": 0})
        self._bounds, self._random = bounds, random.Random(0)
        self._oracle = Oracle(solver, bounds.hard, bounds.soft)
        self._wishes = np.array(self._oracle.wishes, np.int32)
        self._values = np.zeros(0, bool)
        self._cost = bounds.upper
        self._holding: set[int] = set()
        self._conflicts = _CONFLICTS

    def run(self) -> Iterator[None]:
        bounds, oracle = self._bounds, self._oracle
        while bounds.best is None:
            outcome = oracle.attempt([], 4 * self._conflicts)
            if outcome:
                bounds.offer(oracle.values(), NAME)
            elif outcome is False:
                bounds.refute(NAME)
            yield
        # Seconds spent on each kind of move since it last gained.
        fruitless = {self._loose_move: 0.0, self._tight_move: 0.0}
        while True:
            before_pass = bounds.upper
            self._follow_best()
            for wish in self._violated_heaviest_first():
                self._follow_best()
                if wish not in self._holding:
                    move = min(fruitless, key=fruitless.__getitem__)
                    before = self._cost
                    fruitless[move] += yield from _timed(move(wish))
                    if self._cost < before:
                        fruitless[move] = min(fruitless.values()) - 0.05
            if bounds.upper == before_pass:
                self._conflicts = min(self._conflicts * 9 // 8, 20 * _CONFLICTS)
            yield

    def _violated_heaviest_first(self) -> list[int]:
        stakes = self._oracle.stakes
        violated = [wish for wish in stakes if wish not in self._holding]
        return sorted(violated, key=lambda wish: -stakes[wish] * self._random.uniform(0.3, 1))

    def _follow_best(self) -> None:
        if self._bounds.best is not None and (
            self._bounds.upper < self._cost or not len(self._values)
        ):
            self._move_to(self._bounds.best, self._bounds.upper)

    def _move_to(self, values: Bools, cost: int) -> None:
        literals = signed_literals(values)
        changed = literals[values != self._values] if len(self._values) else literals
        self._values, self._cost = values, cost
        satisfied = self._bounds.soft.fold(np.logical_or, literal_truth(values))
        self._holding = set(self._wishes[satisfied].tolist())
        self._oracle.solver.set_phases(changed.tolist() + self._oracle.wishes)

    def _consider_model(self) -> None:
        values = self._oracle.values()
        if (cost := self._bounds.cost(values)) <= self._cost:
            self._move_to(values, cost)
            self._bounds.offer(values, NAME, near_best=True)

    def _loose_move(self, wish: int) -> Iterator[None]:
        if self._oracle.attempt([wish], self._conflicts):
            self._consider_model()
        yield

    def _tight_move(self, wish: int) -> Iterator[None]:
        oracle, stakes = self._oracle, self._oracle.stakes
        kept = list(self._holding)
        self._random.shuffle(kept)
        allowance = stakes[wish]
        while (outcome := oracle.attempt([wish, *kept], self._conflicts)) is False:
            blockers = [other for other in oracle.core() if other != wish]
            if not blockers or allowance < 0:
                break
            lightest = min(blockers, key=lambda other: stakes[other] * self._random.uniform(0.5, 1))
            allowance -= stakes[lightest]
            kept.remove(lightest)
            yield
        if outcome:
            self._consider_model()
        yield
