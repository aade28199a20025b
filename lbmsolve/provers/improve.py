"""Local search whose moves are SAT calls, so that it never leaves the feasible assignments.

Each move asks for one violated soft clause, with the solver's phases held at the present
assignment. A loose move asks for nothing else (Nadel's Polosat). A tight move also asks for all
that hold now, and gives up the lightest of each core for as long as the trade still pays. A deep
move makes the trade at any price, and then wins back what it can.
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
_REFILLS = 60


def _timed(work: Iterator[None]) -> Generator[None, None, float]:
    """Passes on the work's yields, and returns the seconds that it took between them."""
    seconds, began = 0.0, time.process_time()
    for _ in work:
        seconds += time.process_time() - began
        yield
        began = time.process_time()
    return seconds + time.process_time() - began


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
        fruitless = dict.fromkeys([self._tight_move, self._loose_move, self._deep_move], 0.0)
        while True:
            before_pass = bounds.upper
            self._follow_best()
            for wish in self._by_weight(set(oracle.stakes) - self._holding):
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

    def _by_weight(self, wishes: set[int]) -> list[int]:
        """Roughly the heaviest first."""
        stakes = self._oracle.stakes
        return sorted(wishes, key=lambda wish: -stakes[wish] * self._random.uniform(0.4, 1))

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

    def _take_model(self, even_if_worse: bool = False) -> None:
        values = self._oracle.values()
        if (cost := self._bounds.cost(values)) <= self._cost or even_if_worse:
            self._move_to(values, cost)
            self._bounds.offer(values, NAME, near_best=True)

    def _loose_move(self, wish: int) -> Iterator[None]:
        if self._oracle.attempt([wish], self._conflicts):
            self._take_model()
        yield

    def _tight_move(self, wish: int) -> Iterator[None]:
        if (yield from self._make_room(wish, self._oracle.stakes[wish], per_core=1)):
            self._take_model()

    def _deep_move(self, wish: int) -> Iterator[None]:
        values, cost, held = self._values, self._cost, self._holding
        per_core = self._random.choice((1, 1, 3, 10))
        if not (yield from self._make_room(wish, self._bounds.soft.soft_total, per_core)):
            return
        self._take_model(even_if_worse=True)
        if self._cost < cost:
            return
        violated = list(set(self._oracle.stakes) - self._holding)
        others = self._random.sample(violated, min(len(violated), _REFILLS))
        for other in self._by_weight(set(others) | (held - self._holding)):
            if other not in self._holding:
                if self._oracle.attempt([*sorted(self._holding), other], self._conflicts // 5):
                    self._take_model()
                yield
        if self._cost > cost:
            self._move_to(values, cost)

    def _make_room(self, wish: int, allowance: int, per_core: int) -> Generator[None, None, bool]:
        """Look for a model with `wish`, giving up about `allowance` of the weight now held."""
        kept = list(self._holding)
        self._random.shuffle(kept)
        while True:
            yield
            outcome = self._oracle.attempt([wish, *kept], self._conflicts)
            blockers = set(self._oracle.core()) - {wish} if outcome is False else set()
            if not blockers or allowance < 0:
                return bool(outcome)
            given_up = set(self._by_weight(blockers)[-per_core:])
            allowance -= sum(self._oracle.stakes[other] for other in given_up)
            kept = [other for other in kept if other not in given_up]
