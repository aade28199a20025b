"""The best world for each row of scores, proven best and checked against the rules as written.

A world gains the score of each variable that it makes true. An infinite score is a certainty:
worlds are ranked first by how few of those they break.
"""

from functools import cached_property

import numpy as np

from lbmsolve.learn.layer.circuit import Circuit, compile_circuit
from lbmsolve.learn.layer.linear import Counts, cheapest_world, counts_of
from lbmsolve.learn.layer.passes import Prices, best_worlds
from lbmsolve.learn.layer.rules import ContradictoryRulesError
from lbmsolve.logic.clauses import Clauses, signed_literals
from lbmsolve.logic.factors import hard_factors, soft_factors
from lbmsolve.logic.knowledge import KnowledgeBase, satisfy_hard, truth_of
from lbmsolve.logic.problem import Cnf
from lbmsolve.solve.api import maxsat
from lbmsolve.solve.result import Status
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import LbmError

# MaxSAT takes whole weights, so scores are counted in steps of one over this.
_STEPS = 2**32


class Search:
    def __init__(self, rules: KnowledgeBase) -> None:
        self.rules = rules
        self.unit = 10.0**-rules.decimals
        self._soft_total = sum(formula.weight or 0 for formula in rules.formulas)
        self._all_may_hold = True

    @cached_property
    def circuit(self) -> Circuit | None:
        groups = self.rules.groups
        factors = hard_factors(groups) + soft_factors(groups)
        return compile_circuit(factors, self.rules.variable_count)

    @cached_property
    def _counts(self) -> Counts:
        return counts_of(self.rules)

    def holds(self, worlds: Bools) -> Bools:
        """For each world, one a row, whether it satisfies every rule that has any weight."""
        truth, found = truth_of(worlds), np.ones(len(worlds), bool)
        for group in self.rules.groups:
            found &= group.holds(truth)[group.hard | (group.weights > 0)].all(axis=0)
        return found

    def best(self, scores: Array, soft_first: bool) -> Bools:
        """Violated soft weight outranks the scores if `soft_first`, and else is taken from them."""
        worlds: Bools = scores > 0
        if (open_rows := ~self.holds(worlds)).any():
            worlds[open_rows] = found = self._searched(scores[open_rows], soft_first)
            if not satisfy_hard(self.rules.groups, found):
                raise AssertionError("a projection breaks a hard rule")
        return worlds

    def _searched(self, scores: Array, soft_first: bool) -> Bools:
        penalties_fit = (self._soft_total + 1) * (scores.shape[1] + 1) < 2**62
        if self.circuit is not None and penalties_fit:
            wiring, costs, _ = self.circuit
            if soft_first:
                prices = Prices(costs.astype(np.int64), np.zeros(len(costs)), self._soft_total + 1)
            else:
                prices = weighing(self.circuit, self.unit)
            return best_worlds(wiring, prices, np.minimum(np.hstack([scores, -scores]), 0))
        return np.array([self._searched_row(row, soft_first) for row in scores])

    def _searched_row(self, scores: Array, soft_first: bool) -> Bools:
        if not self._soft_total:
            return cheapest_world(self._counts, -_finite(scores))
        if soft_first and self._all_may_hold:
            try:
                world = cheapest_world(self._counts, -_finite(scores))
                if (world == (scores > 0))[np.isinf(scores)].all():
                    return world
            except ContradictoryRulesError:
                self._all_may_hold = False
        return self._by_maxsat(scores, soft_first)

    def _by_maxsat(self, scores: Array, soft_first: bool) -> Bools:
        clauses, scale = self.rules.encode(), 10**self.rules.decimals
        sizes = np.where(np.isinf(scores), 0, np.abs(scores)).tolist()
        stakes = np.array([round(size * _STEPS * scale) for size in sizes], object)
        weights = clauses.weights.astype(object) * (stakes.sum() + 1 if soft_first else _STEPS)
        stakes[np.isinf(scores)] = stakes.sum() + weights.sum() + 1
        wishes = Clauses.from_matrix(signed_literals(scores > 0)[:, None]).weighted(stakes)
        joined = clauses.weighted(weights, clauses.hard) + wishes
        result = maxsat(Cnf(joined, np.arange(len(joined)), has_weights=True))
        if result.status == Status.UNSATISFIABLE:
            raise ContradictoryRulesError
        if result.status != Status.OPTIMUM_FOUND or result.values is None:
            raise LbmError(f"no assignment was proven best: {result.stopped}")
        return result.values[: len(scores)]


def weighing(circuit: Circuit, unit: float) -> Prices:
    """Prices at which a world weighs exp(-cost), and the penalty counts broken certainties."""
    costs = circuit.extra_costs
    return Prices(np.zeros(len(costs), np.int64), -unit * costs.astype(np.float64), 1)


def _finite(scores: Array) -> Array:
    """Each certainty outweighs all the other scores together."""
    bound = np.abs(scores[np.isfinite(scores)]).sum() + 1
    clipped: Array = scores.clip(-bound, bound)
    return clipped
