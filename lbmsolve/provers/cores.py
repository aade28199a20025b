"""Stratified core-guided search for the optimum (OLL: Morgado, Dodaro and Marques-Silva, 2014).

The invariant: every assignment that is no worse than the best one found costs at least `lower`
plus the `stakes` of the wished-for literals that it makes false. A core, a set of wishes that
cannot all hold, moves its smallest stake into `lower`. So `lower` is a proven bound at all times,
and each model on the way is an upper bound.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator

from pysat.card import ITotalizer
from pysat.solvers import Glucose42

from lbmsolve.provers.bounds import Bounds
from lbmsolve.provers.oracle import Oracle

NAME = "core-guided search (PySAT)"
_CONFLICTS_TO_SHRINK = 100
_LARGEST_TO_SHRINK = 2000
_FEW_STAKES = 24
_IMPLICATIONS_TO_PROBE = 3_000_000


class CoreSearch:
    def __init__(self, bounds: Bounds) -> None:
        self.bounds, self.oracle = bounds, Oracle(Glucose42(), bounds.hard, bounds.soft)
        self.solver, self.stakes = self.oracle.solver, self.oracle.stakes
        self.solver.set_phases(list(self.stakes))
        # The wish "at most `bound` of this totalizer's inputs are true", by its literal.
        self.counters: dict[int, tuple[ITotalizer, int]] = {}
        # Counting a core's failures can wait until no more cores are found without it.
        self.uncounted: list[tuple[list[int], int]] = []

    def settle_feasibility(self, conflicts: int) -> bool:
        """False if it takes more conflicts to satisfy the hard clauses or refute them."""
        if outcome := self.oracle.attempt([], conflicts):
            self.bounds.offer(self.oracle.values(), NAME)
        elif outcome is False:
            self.bounds.refute(NAME)
        return outcome is not None

    def run(self) -> Iterator[None]:
        """Given a feasible assignment, it yields between SAT calls until the bounds meet."""
        bounds, oracle = self.bounds, self.oracle
        self._harden()
        self._merge_exclusive_wishes()
        threshold = self._next_threshold(bounds.upper + 1)
        while not bounds.have_met:
            yield
            wishes = [wish for wish, stake in self.stakes.items() if stake >= threshold]
            # A core then tends to hold the heaviest wishes, and so to raise the bound the most.
            wishes.sort(key=self.stakes.__getitem__, reverse=True)
            if not (yield from oracle.decide(wishes)):
                self._relax((yield from self._shrink(oracle.core())))
                continue
            bounds.offer(oracle.values(), NAME)
            if not self.uncounted:
                threshold = self._next_threshold(threshold)
            while self.uncounted:
                self._count_failures(*self.uncounted.pop())
            self._harden()

    def _next_threshold(self, threshold: int) -> int:
        """Heavy wishes go first: one stake at a time if there are few, else down to a quarter."""
        lighter = {stake for stake in self.stakes.values() if stake < threshold}
        heaviest = max(lighter, default=1)
        return heaviest if len(lighter) <= _FEW_STAKES else heaviest // 4 + 1

    def _harden(self) -> None:
        for wish, stake in list(self.stakes.items()):
            if stake > self.bounds.upper - self.bounds.lower:
                self.solver.add_clause([wish])
                del self.stakes[wish]

    def _shrink(self, core: list[int]) -> Generator[None, None, list[int]]:
        """Drop the wishes, lightest first, without which the rest is soon shown to be a core."""
        untested, needed = sorted(set(core), key=lambda wish: -self.stakes[wish]), list[int]()
        while untested and 1 < len(untested) + len(needed) < _LARGEST_TO_SHRINK:
            yield
            wish = untested.pop()
            outcome = self.oracle.attempt(needed + untested, _CONFLICTS_TO_SHRINK)
            if outcome is False:
                smaller = set(self.oracle.core())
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
        self.bounds.raise_lower(stake)
        for wish in core:
            if wish in self.counters:
                counter, bound = self.counters[wish]
                self._wish_at_most(counter, bound + 1, stake)
        if len(core) == 1:
            self.solver.add_clause([-core[0]])
        else:
            self.uncounted.append((core, stake))

    def _count_failures(self, core: list[int], stake: int) -> None:
        counter = ITotalizer([-wish for wish in core], ubound=1, top_id=self.oracle.top)
        self.oracle.top = counter.top_id
        self.solver.append_formula(counter.cnf.clauses)
        self._wish_at_most(counter, 1, stake)

    def _wish_at_most(self, counter: ITotalizer, bound: int, stake: int) -> None:
        if bound >= len(counter.lits):
            return
        if bound > counter.ubound:
            counter.increase(ubound=bound, top_id=self.oracle.top)
            self.oracle.top = max(self.oracle.top, counter.top_id)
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
                self.bounds.raise_lower(stake * (len(group) - 1))
                self.stakes[self.oracle.wish_for(group)] = stake
                group = [member for member in group if member in self.stakes]
