"""The junction tree: one pass up for the evidence, and one down for every marginal.

Every table is a product of conditional probabilities, so no entry exceeds 1, and underflow can
lose at most 1e-308 an entry. That is harmless unless the evidence itself is nearly as rare, and
then the passes run on logarithms instead.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from lbmsolve.qbbn.exact.factors import factor, narrowed
from lbmsolve.qbbn.exact.ordering import MAX_WIDTH, eliminate
from lbmsolve.qbbn.gates import NEVER, Gates, Posterior
from lbmsolve.qbbn.limits import MAX_TABLE_BYTES, TooHardError
from lbmsolve.qbbn.rewrite import unused_numbers
from lbmsolve.qbbn.simplify import ImpossibleError
from lbmsolve.support.arrays import Array
from lbmsolve.support.supervisor import Budget

SECONDS_PER_ENTRY = 6e-9
_SAFE_EVIDENCE = 1e-250
# Loading compiled code pays from this many entries, and using it from this many axes.
_COMPILED_ENTRIES = 4e6
_COMPILED_WIDTH = 10


class _Clique(NamedTuple):
    """Its axes are its variables in order of elimination, so the first is summed out here."""

    variables: list[int]
    factors: list[int]
    children: list[int]


class JunctionTree:
    def __init__(self, scopes: Sequence[tuple[int, ...]], seconds: float, budget: Budget) -> None:
        """Plans the work, and refuses it if it would take too long or too much memory."""
        affordable = min(seconds / SECONDS_PER_ENTRY, MAX_TABLE_BYTES / 4)
        order = eliminate(scopes, affordable, budget)
        if order is None:
            raise TooHardError(f"its tables would have over 2^{MAX_WIDTH} entries")
        self.entries, self.scopes = order.entries, scopes
        widest = max(len(around) for _, around in order.cliques) + 1
        memory = 4 * order.entries + (16 << widest)
        if order.entries > affordable or memory > MAX_TABLE_BYTES:
            cost = f"{memory / 2**30:.1f} GiB and {order.entries * SECONDS_PER_ENTRY:.0f} s"
            raise TooHardError(f"its tables would take about {cost}")
        self._rank = rank = {node: i for i, (node, _) in enumerate(order.cliques)}
        self._cliques = [
            _Clique([node, *sorted(around, key=rank.__getitem__)], [], [])
            for node, around in order.cliques
        ]
        for number, clique in enumerate(self._cliques):
            if len(clique.variables) > 1:
                self._cliques[rank[clique.variables[1]]].children.append(number)
        for number, scope in enumerate(scopes):
            self._cliques[min(map(rank.__getitem__, scope))].factors.append(number)

    def calibrate(
        self,
        tables: Sequence[Array],
        budget: Budget,
        marginals: Collection[int] = (),
        families: Collection[int] = (),
    ) -> tuple[Array, dict[int, Array], dict[int, Array]]:
        """The log evidence, P(true) for `marginals`, and the posterior over the scope of each
        factor in `families`. The tables have a last axis over cases, and so have the results.
        """
        cases = max(table.shape[-1] for table in tables)
        compiled = cases == 1 and self.entries > _COMPILED_ENTRIES
        with np.errstate(divide="ignore", invalid="ignore"):
            run = _Passes(self, tables, _Arithmetic(cases, compiled), budget)
            if not run.upward():
                run = _Passes(self, tables, _LogArithmetic(cases, False), budget)
                run.upward()
            return run.log_evidence, *run.downward(marginals, families)


class _Arithmetic:
    """Tables have an axis for each of a clique's variables, of length 1 where they lack it."""

    times, over = np.multiply, np.divide
    zero = 0.0

    def __init__(self, cases: int, compiled: bool) -> None:
        self.cases, self.compiled = cases, compiled

    def from_log(self, table: Array) -> Array:
        plain: Array = np.exp(table)
        return plain

    def to_log(self, table: Array) -> Array:
        logs: Array = np.log(table)
        return logs

    def product(self, width: int, tables: list[Array]) -> Array:
        if self.compiled and width >= _COMPILED_WIDTH:
            from lbmsolve.counting.table_kernels import product

            return product(width, tables)
        result = np.empty((2,) * width + (self.cases,))
        result[...] = tables[0] if tables else self.from_log(np.zeros(1))
        for table in tables[1:]:
            self.times(result, table, out=result)
        return result

    def onto(self, table: Array, shape: tuple[int, ...]) -> Array:
        if self.compiled and len(shape) >= _COMPILED_WIDTH:
            from lbmsolve.counting.table_kernels import sum_onto

            return sum_onto(table, shape)
        return self.total(table, tuple([axis for axis, length in enumerate(shape) if length == 1]))

    def total(self, table: Array, axes: tuple[int, ...]) -> Array:
        summed: Array = np.add.reduce(table, axes, keepdims=True)
        return summed


class _LogArithmetic(_Arithmetic):
    times, over = np.add, np.subtract  # type: ignore[assignment]
    zero = NEVER

    def from_log(self, table: Array) -> Array:
        return table

    to_log = from_log

    def total(self, table: Array, axes: tuple[int, ...]) -> Array:
        peak = np.maximum(table.max(axes, keepdims=True), -1e300)
        summed: Array = np.log(np.exp(table - peak).sum(axes, keepdims=True)) + peak
        return summed


class _Passes:
    def __init__(
        self, tree: JunctionTree, tables: Sequence[Array], numbers: _Arithmetic, budget: Budget
    ) -> None:
        self.cliques, self.scopes, self.rank = tree._cliques, tree.scopes, tree._rank
        self.tables, self.numbers, self.budget = tables, numbers, budget
        self.log_evidence = np.zeros(numbers.cases)
        # By clique: its factors, and its message, shaped for its parent.
        self.own: list[list[Array]] = []
        self.messages: list[Any] = []

    def _axes(self, number: int) -> list[int]:
        ranks = [self.rank[node] for node in self.scopes[number]]
        return [*sorted(range(len(ranks)), key=ranks.__getitem__), len(ranks)]

    def upward(self) -> bool:
        """Returns whether the arithmetic was safe."""
        numbers = self.numbers
        for variables, factors, children in self.cliques:
            self.budget.check()
            own = [
                numbers.from_log(self.tables[number].transpose(self._axes(number))).reshape(
                    [1 + (node in self.scopes[number]) for node in variables] + [-1]
                )
                for number in factors
            ]
            self.own.append(own)
            table = numbers.product(len(variables), own + [self.messages[c] for c in children])
            message = numbers.total(table, (0,))
            if len(variables) > 1:
                above = self.cliques[self.rank[variables[1]]].variables
                message = message.reshape([1 + (node in variables) for node in above] + [-1])
            elif numbers.zero == 0 and message.min() < _SAFE_EVIDENCE:
                return False
            else:
                self.log_evidence += numbers.to_log(message[0])
            self.messages.append(message)
        return True

    def downward(
        self, marginals: Collection[int], families: Collection[int]
    ) -> tuple[dict[int, Array], dict[int, Array]]:
        numbers, messages = self.numbers, self.messages
        needed: list[bool] = []
        for variables, factors, children in self.cliques:
            wanted = variables[0] in marginals or any(number in families for number in factors)
            needed.append(wanted or any(needed[child] for child in children))
        singles, joints = {}, {}
        for position in reversed(range(len(self.cliques))):
            self.budget.check()
            variables, factors, children = self.cliques[position]
            outside, messages[position] = messages[position], None
            if not needed[position]:
                continue
            if len(variables) == 1:
                outside = numbers.over(numbers.from_log(np.zeros(1)), outside)
            outside = outside.reshape((1,) + (2,) * (len(variables) - 1) + (-1,))
            inputs = [outside, *self.own[position], *(messages[child] for child in children)]
            belief = numbers.product(len(variables), inputs)
            for child in children:
                if needed[child]:
                    sent = messages[child]
                    total = numbers.onto(belief, sent.shape[:-1])
                    numbers.over(total, sent, out=sent, where=sent != numbers.zero)
            if variables[0] in marginals:
                halves = numbers.total(belief.reshape(2, -1, numbers.cases), (1,))
                singles[variables[0]] = self._plain(halves[1, 0])
            for number, table in zip(factors, self.own[position], strict=True):
                if number in families:
                    joint = self._plain(numbers.onto(belief, table.shape[:-1]))
                    joint = joint.reshape((2,) * len(self.scopes[number]) + (-1,))
                    joints[number] = joint.transpose(np.argsort(self._axes(number)))
        return singles, joints

    def _plain(self, table: Array) -> Array:
        return table if self.numbers.zero == 0 else np.exp(table)


def solve(gates: Gates, asked: Collection[int], seconds: float, budget: Budget) -> Posterior:
    """Exact inference in an acyclic network."""
    factors = [factor(*gate) for gate in narrowed(gates, unused_numbers(gates)).items()]
    constant = sum(float(table) for scope, table in factors if not scope)
    factors = [each for each in factors if each.scope]
    tree = JunctionTree([scope for scope, _ in factors], seconds, budget)
    tables = [table[..., None] for _, table in factors]
    log_evidence, singles, _ = tree.calibrate(tables, budget, asked)
    if constant + log_evidence[0] == NEVER:
        raise ImpossibleError
    probabilities = {node: float(value[0]) for node, value in singles.items()}
    return Posterior(probabilities, constant + float(log_evidence[0]))
