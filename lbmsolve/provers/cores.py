"""Stratified core-guided search for the optimum (OLL: Morgado, Dodaro and Marques-Silva, 2014).

The invariant: every assignment that is no worse than the best one found costs at least `lower`
plus the `stakes` of the wished-for literals that it makes false. A core, a set of wishes that
cannot all hold, moves its smallest stake into `lower`. So `lower` is a proven bound at all times,
and each model on the way is an upper bound.
"""

from collections import defaultdict

import numpy as np
from pysat.card import ITotalizer
from pysat.solvers import Glucose42

from lbmsolve.logic.clauses import Clauses
from lbmsolve.provers.messages import LowerBound, Model, Refuted, Send, model_values

NAME = "core-guided"
_CONFLICTS_TO_SHRINK = 1000
_IMPLICATIONS_TO_PROBE = 3_000_000


def minimise(clauses: Clauses, send: Send) -> None:
    _CoreSearch(clauses, send).run()


class _CoreSearch:
    def __init__(self, clauses: Clauses, send: Send) -> None:
        self.send, self.full_count = send, clauses.variable_count
        self.clauses, self.used = clauses.compacted()
        self.solver = Glucose42()
        self.top = self.clauses.variable_count
        self.lower, self.upper = 0, self.clauses.soft_total + 1
        self.stakes: dict[int, int] = defaultdict(int)
        # The wish "at most `bound` of this totalizer's inputs are true", by its literal.
        self.counters: dict[int, tuple[ITotalizer, int]] = {}
        # Counting a core's failures can wait until no more cores are found without it.
        self.uncounted: list[tuple[list[int], int]] = []
        for clause in self.clauses.select(self.clauses.hard).rows():
            self.solver.add_clause(clause)
        soft = self.clauses.select(self.clauses.weights > 0)
        for clause, weight in zip(soft.rows(), soft.weights.tolist(), strict=True):
            if clause:
                self.stakes[clause[0] if len(clause) == 1 else self._wish_for(clause)] += weight
            else:
                self.lower += weight

    def _wish_for(self, clause: list[int]) -> int:
        self.top += 1
        self.solver.add_clause([*clause, -self.top])
        return self.top

    def run(self) -> None:
        self.solver.set_phases(list(self.stakes))
        if not self.solver.solve():
            self.send(Refuted())
            return
        self._take_model()
        self._merge_exclusive_wishes()
        threshold = self._next_threshold(self.upper + 1)
        while True:
            self.send(LowerBound(self.lower))
            if self.lower >= self.upper:
                return
            if not self.solver.solve([w for w, stake in self.stakes.items() if stake >= threshold]):
                self._relax(self._shrink(self.solver.get_core()))
                continue
            self._take_model()
            if not self.uncounted:
                threshold = self._next_threshold(threshold)
            while self.uncounted:
                self._count_failures(*self.uncounted.pop())
            self._harden()

    def _take_model(self) -> None:
        values = model_values(self.solver.get_model(), self.clauses.variable_count)
        cost = self.clauses.cost(values)
        if cost is not None and cost < self.upper:
            self.upper = cost
            full = np.zeros(self.full_count, bool)
            full[self.used] = values
            self.send(Model(full))

    def _next_threshold(self, threshold: int) -> int:
        """Heavy wishes go first: the next stratum reaches down to half the heaviest one left."""
        return (
            max((stake for stake in self.stakes.values() if stake < threshold), default=0) // 2 + 1
        )

    def _harden(self) -> None:
        for wish, stake in list(self.stakes.items()):
            if stake > self.upper - self.lower:
                self.solver.add_clause([wish])
                del self.stakes[wish]

    def _shrink(self, core: list[int]) -> list[int]:
        """Drop the wishes, lightest first, without which the rest is soon shown to be a core."""
        untested, needed = sorted(set(core), key=lambda wish: -self.stakes[wish]), list[int]()
        self.solver.conf_budget(_CONFLICTS_TO_SHRINK)
        while untested and 1 < len(untested) + len(needed) < 2000:
            wish = untested.pop()
            outcome = self.solver.solve_limited(needed + untested)
            if outcome is False:
                smaller = set(self.solver.get_core())
                untested = [other for other in untested if other in smaller]
            else:
                needed.append(wish)
                if outcome is None:
                    break
        return needed + untested

    def _withdraw(self, wishes: list[int]) -> int:
        least = min(self.stakes[wish] for wish in wishes)
        for wish in wishes:
            self.stakes[wish] -= least
            if self.stakes[wish] == 0:
                del self.stakes[wish]
        return least

    def _relax(self, core: list[int]) -> None:
        stake = self._withdraw(core)
        self.lower += stake
        for wish in core:
            if wish in self.counters:
                counter, bound = self.counters[wish]
                self._wish_at_most(counter, bound + 1, stake)
        if len(core) == 1:
            self.solver.add_clause([-core[0]])
        else:
            self.uncounted.append((core, stake))

    def _count_failures(self, core: list[int], stake: int) -> None:
        counter = ITotalizer([-wish for wish in core], ubound=1, top_id=self.top)
        self.top = counter.top_id
        self.solver.append_formula(counter.cnf.clauses)
        self._wish_at_most(counter, 1, stake)

    def _wish_at_most(self, counter: ITotalizer, bound: int, stake: int) -> None:
        if bound >= len(counter.lits):
            return
        if bound > counter.ubound:
            counter.increase(ubound=bound, top_id=self.top)
            self.top = max(self.top, counter.top_id)
            if counter.nof_new:
                self.solver.append_formula(counter.cnf.clauses[-counter.nof_new :])
        self.counters[-counter.rhs[bound]] = counter, bound
        self.stakes[-counter.rhs[bound]] += stake

    def _merge_exclusive_wishes(self) -> None:
        """Of k wishes that exclude each other, k - 1 must fail: wish for just any one of them."""
        rivals: dict[int, set[int]] = defaultdict(set)
        probed = 0
        for wish in self.stakes:
            _, implied = self.solver.propagate([wish])
            for literal in implied:
                if -literal in self.stakes and -literal != wish:
                    rivals[wish].add(-literal)
                    rivals[-literal].add(wish)
            if (probed := probed + len(implied)) > _IMPLICATIONS_TO_PROBE:
                break
        free = set(rivals)
        for wish in sorted(rivals, key=lambda wish: len(rivals[wish])):
            group, common = [wish], rivals[wish] & free if wish in free else set()
            for rival in sorted(common, key=lambda rival: len(rivals[rival])):
                if rival in common:
                    group.append(rival)
                    common &= rivals[rival]
            free -= set(group)
            while len(group) > 1:
                stake = self._withdraw(group)
                self.lower += stake * (len(group) - 1)
                self.stakes[self._wish_for(group)] = stake
                group = [member for member in group if member in self.stakes]
