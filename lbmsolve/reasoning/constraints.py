"""A problem's hard part under what is given: the form in which `models` searches and checks."""

import math
from functools import cached_property

import numpy as np

from lbmsolve.counting.cost_tables import CostTable, cost_tables, log_tables
from lbmsolve.counting.tables import Table
from lbmsolve.counting.weighted_cnf import MANY_CLAUSES, WeightedCnf, from_clauses, weighted_cnf
from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.expression import FALSE
from lbmsolve.logic.factors import Conditioned, Factor, condition, factor, hard_factors, scope_of
from lbmsolve.logic.formulas import Group
from lbmsolve.logic.knowledge import groups_of, satisfy_hard
from lbmsolve.logic.literal_weights import log_table
from lbmsolve.logic.problem import Cnf, Problem
from lbmsolve.solve.task import Task
from lbmsolve.support.arrays import Array, Bools

_BATCH_VALUES, _LARGEST_BATCH = 1 << 22, 1 << 12


class Constraints:
    """A partial model has a column for each of `variables`. Each free variable doubles the count.

    A large CNF stays in its arrays if it may `keep_clauses`. Anything else is propagated first.
    """

    def __init__(
        self, problem: Problem, given: list[int], shown: Array, weighted: bool, keep_clauses: bool
    ) -> None:
        self.problem, self.given, self.shown, self.is_weighted = problem, given, shown, weighted
        self.is_raw = (
            keep_clauses and isinstance(problem, Cnf) and len(problem.clauses) > MANY_CLAUSES
        )
        known = Conditioned(set(), 0, []) if self.is_raw else self._conditioned
        self.is_refuted = known.factors == [factor((FALSE,))]
        self.variables: Array = (
            self.cnf.variables if self.is_raw else np.array(sorted(scope_of(known.factors)), int)
        )
        self._base = known.world(problem.variable_count)
        places = np.zeros((2, problem.variable_count + 1), bool)
        places[0, shown] = places[1, self.variables] = True
        self.is_shown: Bools = places[0, self.variables]
        fixed = np.array([v for v in map(abs, known.known) if places[0, v]], int)
        places[1, fixed] = True
        self.free: Array = np.flatnonzero(places[0] & ~places[1])
        # For `variables`, and 0 for those that are not shown.
        self.log_weights: Array = np.where(self.is_shown[:, None], self._logs(self.variables), 0.0)
        self._free_logs = self._logs(self.free)
        # What the variables outside `variables` multiply a count by.
        self.log_factor = math.fsum(np.logaddexp(*self._free_logs.T)) + math.fsum(
            np.where(self._base[fixed - 1], *self._logs(fixed).T)
        )

    def _logs(self, variables: Array) -> Array:
        if not self.is_weighted:
            return np.zeros((len(variables), 2))
        return log_table(self.problem.literal_weights, variables)

    @cached_property
    def log_size(self) -> float:
        """Rounding grows with the log weights, even where they cancel."""
        sizes = np.abs(self._logs(self.shown))
        return float(sizes.max(axis=1, where=sizes < np.inf, initial=0).sum())

    @cached_property
    def _groups(self) -> list[Group]:
        return groups_of(self.problem)

    @cached_property
    def _conditioned(self) -> Conditioned:
        found = condition(hard_factors(self._groups), self.given)
        return found or Conditioned(set(), 0, [factor((FALSE,))])

    @cached_property
    def factors(self) -> list[Factor]:
        """Over some or all of `variables`."""
        units = [factor((x,)) for x in sorted(self._conditioned.known)] if self.is_raw else []
        return self._conditioned.factors + units

    @cached_property
    def hard_clauses(self) -> Clauses:
        """In the problem's own numbering."""
        known = self.given if self.is_raw else sorted(self._conditioned.known)
        clauses = Task.of(self.problem, known).clauses
        return clauses.select(clauses.hard)

    @cached_property
    def cnf(self) -> WeightedCnf:
        if self.is_raw:
            return from_clauses(self.hard_clauses, self.problem.variable_count)
        return weighted_cnf(self.factors)

    @cached_property
    def tables(self) -> list[CostTable]:
        return cost_tables(self.factors, self.problem.variable_count)[0]

    @cached_property
    def weight_tables(self) -> list[Table]:
        weights = zip(self.variables.tolist(), self.log_weights, strict=True)
        return log_tables(self.tables, 0.0) + [Table((v,), logs[::-1]) for v, logs in weights]

    @cached_property
    def batch(self) -> int:
        """How many models to handle at once."""
        size = 1 + self.problem.variable_count + sum(len(group.lines) for group in self._groups)
        return min(
            max(_BATCH_VALUES // size + 1, min(64, 8 * _BATCH_VALUES // size)), _LARGEST_BATCH
        )

    def log_weights_of(self, partials: Bools) -> Array:
        if not self.is_weighted:
            return np.zeros(len(partials))
        true, false = self.log_weights.T
        logs: Array = np.where(partials, true, false).sum(axis=1)
        return logs

    def random_free_values(self, count: int, rng: np.random.Generator) -> Bools:
        true, false = self._free_logs.T
        values: Bools = rng.random((count, len(true))) < np.exp(true - np.logaddexp(true, false))
        return values

    def checked(self, partials: Bools, free: Bools | bool = False) -> Bools:
        """The shown values, once the whole assignments have passed the original formulas."""
        worlds, given = np.tile(self._base, (len(partials), 1)), np.array(self.given, int)
        worlds[:, self.variables - 1], worlds[:, self.free - 1] = partials, free
        agree = (worlds[:, np.abs(given) - 1] == (given > 0)).all()
        if not (agree and satisfy_hard(self._groups, worlds)):
            raise AssertionError("a model breaks a hard constraint")
        return worlds[:, self.shown - 1]
