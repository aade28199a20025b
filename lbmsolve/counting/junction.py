"""The junction tree: one pass up for the partition function, and one down for every marginal.

Plain arithmetic is several times faster than logarithms, so it is tried first. In a Bayesian
network no entry exceeds 1, and underflow can lose at most 1e-308 an entry: that is harmless unless
the evidence itself is nearly as rare. Other tables are scaled, and each product is checked.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lbmsolve.counting.ordering import MAX_WIDTH, eliminate
from lbmsolve.counting.tables import MAX_TABLE_BYTES, Table
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.supervisor import Budget

SECONDS_PER_ENTRY = 6e-9
_SAFE_EVIDENCE = _SAFE_PRODUCT = 1e-250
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
        widest = max((len(around) for _, around in order.cliques), default=0) + 1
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
        conditional: bool = True,
    ) -> tuple[Array, dict[int, Array], dict[int, Array]]:
        """The log evidence, P(true) for `marginals`, and the posterior over the scope of each
        factor in `families`. The tables have a last axis over cases, and so have the results.
        Unless they are `conditional` probabilities, they are scaled.
        """
        cases = max((table.shape[-1] for table in tables), default=1)
        compiled = cases == 1 and self.entries > _COMPILED_ENTRIES
        with np.errstate(divide="ignore", invalid="ignore"):
            run = _Passes(self, tables, _Arithmetic(cases, compiled), budget)
            if not run.upward(scaled=not conditional):
                del run
                run = self.upward(tables, budget, _LogArithmetic(cases, False))
            return run.log_evidence, *run.downward(marginals, families)

    def upward(
        self, tables: Sequence[Array], budget: Budget, numbers: "_LogArithmetic"
    ) -> "_Passes":
        run = _Passes(self, tables, numbers, budget)
        with np.errstate(divide="ignore"):
            run.upward(scaled=False)
        return run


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
    zero = -math.inf

    def from_log(self, table: Array) -> Array:
        return table

    to_log = from_log

    def total(self, table: Array, axes: tuple[int, ...]) -> Array:
        peak = np.maximum(table.max(axes, keepdims=True), -1e300)
        summed: Array = np.log(np.exp(table - peak).sum(axes, keepdims=True)) + peak
        return summed


class _MaxArithmetic(_LogArithmetic):
    def total(self, table: Array, axes: tuple[int, ...]) -> Array:
        peak: Array = table.max(axes, keepdims=True)
        return peak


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

    def upward(self, scaled: bool) -> bool:
        """Returns whether the arithmetic was safe."""
        numbers = self.numbers
        # By clique: the least that its message has, other than 0.
        floors: list[float] = []
        for variables, factors, children in self.cliques:
            self.budget.check()
            own = [
                self.tables[number]
                .transpose(self._axes(number))
                .reshape([1 + (node in self.scopes[number]) for node in variables] + [-1])
                for number in factors
            ]
            if scaled:
                floor = math.prod([floors[child] for child in children]) * self._scale(own)
                if floor < _SAFE_PRODUCT:
                    return False
            own = list(map(numbers.from_log, own))
            self.own.append(own)
            table = numbers.product(len(variables), own + [self.messages[c] for c in children])
            message = numbers.total(table, (0,))
            if scaled:
                peak = float(message.max()) or 1.0
                message /= peak
                own.append(np.full(1, 1 / peak))
                self.log_evidence += math.log(peak)
                floors.append(float(message.min() or message.min(where=message > 0, initial=1)))
            if len(variables) > 1:
                above = self.cliques[self.rank[variables[1]]].variables
                message = message.reshape([1 + (node in variables) for node in above] + [-1])
            elif numbers.zero == 0 and message.min() < _SAFE_EVIDENCE:
                return False
            else:
                self.log_evidence += numbers.to_log(message[0])
            self.messages.append(message)
        return True

    def _scale(self, tables: list[Array]) -> float:
        """Brings each peak to 1. Returns the least that their product can be, other than 0."""
        log_floor = 0.0
        for position, logs in enumerate(tables):
            if (peak := float(logs.max())) > -math.inf:
                tables[position] = logs - peak
                self.log_evidence += peak
                log_floor += logs.min(where=logs > -math.inf, initial=peak) - peak
        return math.exp(log_floor)

    def decode(self, count: int, rng: np.random.Generator | None) -> Array:
        """After a pass up in logarithms: random worlds or the best, with a row for each clique."""
        values = np.zeros((len(self.cliques), count), np.uint8)
        both = np.arange(2)[:, None]
        for position in reversed(range(len(self.cliques))):
            self.budget.check()
            variables, _, children = self.cliques[position]
            given = [both, *(values[self.rank[node]] for node in variables[1:])]
            logs = np.zeros((2, count)) if rng is None else rng.gumbel(size=(2, count))
            for table in [*self.own[position], *(self.messages[child] for child in children)]:
                axes = zip(given, table.shape, strict=False)
                logs += table[*(axis if length == 2 else 0 for axis, length in axes), 0]
            values[position] = logs[1] > logs[0]
        return values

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
            for number, table in zip(factors, self.own[position], strict=False):
                if number in families:
                    joint = self._plain(numbers.onto(belief, table.shape[:-1]))
                    joint = joint.reshape((2,) * len(self.scopes[number]) + (-1,))
                    joints[number] = joint.transpose(np.argsort(self._axes(number)))
        return singles, joints

    def _plain(self, table: Array) -> Array:
        return table if self.numbers.zero == 0 else np.exp(table)


class Exact:
    """Exact answers about a product of tables. Raises `TooHardError` if it is too wide."""

    def __init__(self, tables: Iterable[Table], seconds: float, budget: Budget) -> None:
        tables = list(tables)
        self._constant = sum(float(logs) for scope, logs in tables if not scope)
        self._tables = [logs[..., None] for scope, logs in tables if scope]
        self._tree = JunctionTree([scope for scope, _ in tables if scope], seconds, budget)
        self._budget = budget
        self.variables = sorted(self._tree._rank)

    def marginals(
        self, asked: Collection[int], conditional: bool = False
    ) -> tuple[float, dict[int, float]]:
        """The log partition function and, unless that is -inf, P(true) for the asked variables.

        `conditional` promises that the tables are those of a Bayesian network and its evidence.
        """
        logs, singles, _ = self._tree.calibrate(self._tables, self._budget, asked, (), conditional)
        log_partition = self._constant + float(logs[0])
        if log_partition == -math.inf:
            return log_partition, {}
        return log_partition, {node: min(1.0, float(p[0])) for node, p in singles.items()}

    def best(self) -> tuple[float, Bools]:
        """The highest log weight, and a world that has it, in the order of `variables`."""
        run = self._tree.upward(self._tables, self._budget, _MaxArithmetic(1, False))
        return self._constant + float(run.log_evidence[0]), self._rows(run.decode(1, None))[0]

    def sample(self, count: int, rng: np.random.Generator) -> Bools:
        """Independent worlds by weight, one a row. Some world must have a weight."""
        run = self._tree.upward(self._tables, self._budget, _LogArithmetic(1, False))
        return self._rows(run.decode(count, rng))

    def _rows(self, by_rank: Array) -> Bools:
        return by_rank[[self._tree._rank[node] for node in self.variables]].T.astype(bool)
