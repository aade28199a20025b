"""The best world for each row of scores, checked against the rules as written.

A world gains the score of each variable that it makes true. An infinite score is a certainty:
worlds are ranked first by how few of those they break.
"""

from functools import cached_property

import numpy as np

from lbmsolve.learn.layer.compiled import CompiledRules, compile_rules
from lbmsolve.learn.layer.linear import Counts, cheapest_world, counts_of
from lbmsolve.learn.layer.rules import ContradictoryRulesError
from lbmsolve.logic.clauses import Clauses, signed_literals
from lbmsolve.logic.factors import hard_factors, soft_factors
from lbmsolve.logic.knowledge import KnowledgeBase, satisfy_hard, truth_of
from lbmsolve.logic.problem import Cnf
from lbmsolve.solve.api import maxsat
from lbmsolve.solve.result import Result, Status
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.supervisor import Budget, OutOfTimeError

# MaxSAT takes whole weights, so scores are counted in steps of one over this.
_STEPS = 2**32
_ROUNDS = 4
# Seconds, in less than which a search hardly starts.
_LEAST_SHARE = 0.25
# A row that had too little time may take one of this many worlds that were found for others.
_SPARE_WORLDS = 8
NO_WORLD_IN_TIME = "the time limit passed before an allowed assignment was found; raise time_limit"


class Projector:
    def __init__(self, rules: KnowledgeBase) -> None:
        self.rules = rules
        self.unit = 10.0**-rules.decimals
        self._soft_total = sum(formula.weight or 0 for formula in rules.formulas)
        self._all_may_hold = True

    @cached_property
    def circuit(self) -> CompiledRules | None:
        groups = self.rules.groups
        factors = hard_factors(groups) + soft_factors(groups)
        return compile_rules(factors, self.rules.variable_count, self.unit)

    @cached_property
    def _counts(self) -> Counts:
        return counts_of(self.rules)

    def holds(self, worlds: Bools) -> Bools:
        """For each world, one a row, whether it satisfies every rule that has any weight."""
        truth, found = truth_of(worlds), np.ones(len(worlds), bool)
        for group in self.rules.groups:
            found &= group.holds(truth)[group.hard | (group.weights > 0)].all(axis=0)
        return found

    def best(self, scores: Array, soft_first: bool, seconds: float) -> tuple[Bools, Bools]:
        """The worlds, and which are proven best.

        Violated soft weight outranks the scores if `soft_first`, and else is taken from them.
        """
        worlds: Bools = scores > 0
        proven = self.holds(worlds)
        if (rows := ~proven).any():
            worlds[rows], proven[rows] = self._searched(scores[rows], soft_first, seconds)
            if not satisfy_hard(self.rules.groups, worlds[rows]):
                raise AssertionError("a projection breaks a hard rule")
        return worlds, proven

    def _searched(self, scores: Array, soft_first: bool, seconds: float) -> tuple[Bools, Bools]:
        worlds = self.circuit.heaviest(scores, soft_first) if self.circuit else None
        if worlds is not None:
            return worlds, np.ones(len(scores), bool)
        return self._searched_row_by_row(scores, soft_first, seconds)

    def _searched_row_by_row(
        self, scores: Array, soft_first: bool, seconds: float
    ) -> tuple[Bools, Bools]:
        """Rows share the time evenly, and start again if easy ones leave them much more."""
        budget, count = Budget.of(seconds), len(scores)
        found: list[list[Bools]] = [[] for _ in scores]
        proven, given = np.zeros(count, bool), np.full(count, -1.0)
        for _ in range(_ROUNDS):
            rows = np.flatnonzero(~proven)
            for place, row in enumerate(rows):
                left = budget.to_deadline()
                share = min(left, max(left / (len(rows) - place), _LEAST_SHARE))
                if share > 2 * given[row]:
                    given[row] = share
                    worlds, proven[row] = self._searched_row(scores[row], soft_first, share)
                    found[row] = worlds if proven[row] else found[row] + worlds
        spare = [worlds[0] for worlds in found if worlds][:_SPARE_WORLDS]
        for row in np.flatnonzero(~proven):
            options = [*found[row], scores[row] > 0, *spare]
            if (best := self._best_among(options, scores[row], soft_first)) is None:
                raise OutOfTimeError(NO_WORLD_IN_TIME)
            found[row] = [best]
        return np.array([worlds[0] for worlds in found]), proven

    def _best_among(self, worlds: list[Bools], scores: Array, soft_first: bool) -> Bools | None:
        """Of those that satisfy the hard rules."""
        ranked = []
        for place, world in enumerate(worlds):
            if (cost := self.rules.cost(world)) is not None:
                lost = np.abs(scores[world != (scores > 0)])
                broken, distance = np.isinf(lost).sum(), lost[np.isfinite(lost)].sum()
                rank = (cost, distance) if soft_first else (0, cost * self.unit + distance)
                ranked.append((broken, rank, place))
        return worlds[min(ranked)[-1]] if ranked else None

    def _searched_row(
        self, scores: Array, soft_first: bool, seconds: float
    ) -> tuple[list[Bools], bool]:
        """The one proven world, or else any that were found. HiGHS gets half of the time."""
        budget, worlds = Budget.of(seconds), []
        if not self._soft_total or (soft_first and self._all_may_hold):
            try:
                world, is_proven = cheapest_world(self._counts, -_finite(scores), seconds / 2)
            except ContradictoryRulesError:
                if not self._soft_total:
                    raise
                world, self._all_may_hold = None, False
            if world is not None:
                is_certain = (world == (scores > 0))[np.isinf(scores)].all()
                if is_proven and (is_certain or not self._soft_total):
                    return [world], True
                worlds.append(world)
        if seconds > 0:
            left = max(budget.to_deadline(), seconds / 2)
            result = self._by_maxsat(scores, soft_first, left)
            if result.status == Status.UNSATISFIABLE:
                raise ContradictoryRulesError
            if result.values is not None:
                if result.status == Status.OPTIMUM_FOUND:
                    return [result.values[: len(scores)]], True
                worlds.append(result.values[: len(scores)])
        return worlds, False

    def _by_maxsat(self, scores: Array, soft_first: bool, seconds: float) -> Result:
        clauses, scale = self.rules.encode().as_clauses, 10**self.rules.decimals
        sizes = np.where(np.isinf(scores), 0, np.abs(scores)).tolist()
        units = np.array([round(size * _STEPS * scale) for size in sizes], object)
        weights = clauses.weights.astype(object) * (units.sum() + 1 if soft_first else _STEPS)
        units[np.isinf(scores)] = units.sum() + weights.sum() + 1
        soft = Clauses.from_matrix(signed_literals(scores > 0)[:, None]).weighted(units)
        joined = clauses.weighted(weights, clauses.hard) + soft
        return maxsat(Cnf(joined, np.arange(len(joined)), has_weights=True), time_limit=seconds)


def _finite(scores: Array) -> Array:
    """Each certainty outweighs all the other scores together."""
    bound = np.abs(scores[np.isfinite(scores)]).sum() + 1
    clipped: Array = scores.clip(-bound, bound)
    return clipped
