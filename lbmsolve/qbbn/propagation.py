"""Pearl's belief propagation, as the QBBN paper runs it, with each gate in time O(n) or by counts.

The network becomes factors, each over some premises and one conclusion. A factor's message to
its conclusion is the paper's π value, and those to its premises are the λ messages.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn import message_kernels as kernels
from lbmsolve.qbbn.exact.factors import factor, is_one_table
from lbmsolve.qbbn.gates import NEVER, Gate, Gates, Posterior, ancestry, parents, prior
from lbmsolve.qbbn.simplify import ImpossibleError
from lbmsolve.support.arrays import Array, starts_of
from lbmsolve.support.supervisor import Budget

_TOLERANCE = 1e-7
_MAX_SWEEPS = 1000
_UNDAMPED_SWEEPS = 12
_DAMPING = 0.4
# Limits on premises times distinct sums.
_EXACT_SUM_WORK = 4e8
_ROUNDED_SUM_WORK = 1e8
_WORK_PER_SLICE = 500_000


class _Sums(NamedTuple):
    """Premise i moves an index up by `steps[i]`, and the index picks one of the `totals`."""

    steps: list[int]
    totals: Array
    exact: bool


def _sums(weights: list[float]) -> _Sums:
    """Counts for tied weights, a common decimal grid, or failing both a rounded grid."""
    tied = Counter(weights)
    by_counts = math.prod(count + 1 for count in tied.values())
    millionths = [round(weight * 1e6) for weight in weights]
    unit = math.gcd(*millionths) or 1
    on_grid = all(abs(m / 1e6 - w) < 1e-12 for m, w in zip(millionths, weights, strict=True))
    by_grid = sum(millionths) // unit + 1 if on_grid else math.inf
    if min(by_counts, by_grid) <= min(_EXACT_SUM_WORK / (len(weights) + 1), 1 << 20):
        if by_grid < by_counts:
            return _Sums([m // unit for m in millionths], np.arange(by_grid) * (unit / 1e6), True)
        strides, totals = {}, np.zeros(1)
        for weight, count in tied.items():
            strides[weight] = len(totals)
            totals = (weight * np.arange(count + 1)[:, None] + totals).ravel()
        return _Sums([strides[weight] for weight in weights], totals, True)
    size = int(max(1024, min(256 * len(weights), _ROUNDED_SUM_WORK / len(weights))))
    spacing = sum(weights) / size
    # Rounding the running sum keeps errors from piling up in one direction.
    steps = np.diff(np.round(np.cumsum([0.0, *weights]) / spacing)).astype(int).tolist()
    return _Sums(steps, np.arange(sum(steps) + 1) * spacing, False)


def _shares_premises(gate: Gate) -> bool:
    return len(gate.rules) > 1 and sum([len(r.body) for r in gate.rules]) > len(parents(gate))


def _is_table(gate: Gate) -> bool:
    if not _shares_premises(gate):
        return False
    width = len(parents(gate))
    return width <= 10 or is_one_table(gate, width)


def is_exact_on_a_tree(gate: Gate) -> bool:
    if _shares_premises(gate):
        return _is_table(gate)
    if gate.bias is None or len(gate.rules) < 16:
        return True
    return _sums([abs(rule.on) for rule in gate.rules if rule.body]).exact


class _Builder:
    """Collects factors. Each one's edges are its premises and then its conclusion."""

    def __init__(self, gates: Gates) -> None:
        self.local = {node: i for i, node in enumerate(gates)}
        self.local |= {~node: ~i for node, i in self.local.items()}
        self.variables = len(gates)
        self.kinds: list[int] = []
        self.ends: list[int] = [0]
        self.literals: list[int] = []
        # For each edge: a noisy OR's two logs, or a sum's step. The conclusion's has the leak.
        self.on: list[float] = []
        self.off: list[float] = []
        self.tables: dict[int, Array] = {}

    def _close(self, kind: int, conclusion: int, on: float = NEVER, off: float = 0.0) -> None:
        self.literals.append(conclusion)
        self.on.append(on)
        self.off.append(off)
        self.kinds.append(kind)
        self.ends.append(len(self.literals))

    def _premises(self, literals: Sequence[int], on: Sequence[float], off: Sequence[float]) -> None:
        self.literals += literals
        self.on += on
        self.off += off

    def _conjunction(self, body: tuple[int, ...]) -> int:
        """An AND gate is an OR gate with every literal negated."""
        self._premises([~self.local[lit] for lit in body], [0.0] * len(body), [NEVER] * len(body))
        self._close(kernels.NOISY_OR, ~self.variables)
        self.variables += 1
        return self.variables - 1

    def add(self, node: int, gate: Gate) -> list[int]:
        """Returns the gate's factors in an order that carries messages through it both ways."""
        local, first = self.local, len(self.kinds)
        if _is_table(gate):
            scope, table = factor(node, gate._replace(observed=None))
            zeros = [0.0] * (len(scope) - 1)
            self._premises([local[parent] for parent in scope[:-1]], zeros, zeros)
            self.tables[first] = table.ravel()
            self._close(kernels.TABLE, local[node])
            return [first]
        rules = [rule for rule in gate.rules if rule.body]
        literals = [local[r[0][0]] if len(r[0]) == 1 else self._conjunction(r[0]) for r in rules]
        own = len(self.kinds)
        if gate.bias is None:
            self._premises(literals, [r.on for r in rules], [r.off for r in rules])
            leak = [rule for rule in gate.rules if not rule.body]
            self._close(
                kernels.NOISY_OR,
                local[node],
                *(leak[0][1:3] if len(leak) == 1 else prior(Gate(leak))),
            )
        else:
            bias = gate.bias + sum(rule.on for rule in gate.rules if rule.on < 0 or not rule.body)
            sums = _sums([abs(rule.on) for rule in rules])
            literals = [lit if r.on >= 0 else ~lit for lit, r in zip(literals, rules, strict=True)]
            self._premises(literals, sums.steps, sums.steps)
            self.tables[own] = sums.totals + bias
            self._close(kernels.SUM, local[node])
        return [own] if own == first else [*range(first, own + 1), *range(first, own)]

    def graph(self, gates: Gates) -> kernels.Graph:
        lengths = np.zeros(len(self.kinds), np.int64)
        lengths[list(self.tables)] = [len(table) for table in self.tables.values()]
        sure = np.zeros((self.variables, 2), np.int32)
        for node, gate in gates.items():
            if gate.observed is not None:
                sure[self.local[node], int(gate.observed)] = 1
        edges = len(self.literals)
        return kernels.Graph(
            kinds=np.array(self.kinds, np.int8),
            starts=np.array(self.ends),
            literals=np.array(self.literals),
            on=np.array(self.on, float),
            off=np.array(self.off, float),
            table_starts=starts_of(lengths),
            tables=np.concatenate([np.zeros(0), *self.tables.values()]),
            messages=np.zeros(edges),
            seen=np.full(edges, np.nan),
            totals=np.zeros(self.variables),
            sure=sure,
            log_norms=np.zeros(len(self.kinds)),
        )


def propagate(gates: Gates, is_forest: bool, budget: Budget) -> Posterior:
    """A forest must come in breadth-first order; one pass inward and one outward settle it."""
    builder = _Builder(gates)
    sequence = list(gates) if is_forest else ancestry(gates, gates).sequence
    schedule: list[int] = []
    for position, node in enumerate(sequence):
        if position % 4096 == 0:
            budget.check()
        schedule += builder.add(node, gates[node])
    graph, order = builder.graph(gates), np.array(schedule)
    work = np.cumsum((np.diff(graph.starts) * (1 + np.diff(graph.table_starts) / 30))[order])
    slices = np.split(order, np.flatnonzero(np.diff(work // _WORK_PER_SLICE)) + 1)
    inward = [part[::-1].copy() for part in reversed(slices)]
    scratch = np.empty((np.diff(graph.starts).max() + 1, kernels.SCRATCH_COLUMNS))

    def sweep(parts: list[Array], damping: float, tolerance: float) -> float:
        change = 0.0
        for part in parts:
            if is_forest or not swept:
                budget.check()
            elif budget.cut_short() or (swept > 2 and budget.left() <= 0):
                return math.inf
            change = max(change, kernels.update(graph, part, damping, tolerance, scratch))
        return change

    swept, converged = 0, is_forest
    if is_forest:
        sweep(inward, 0.0, 0.0)
        sweep(slices, 0.0, 0.0)
    while not converged and swept < _MAX_SWEEPS and (swept < 3 or budget.left() > 0):
        damping = 0.0 if swept < _UNDAMPED_SWEEPS else _DAMPING
        change = sweep(inward if swept % 2 else slices, damping, _TOLERANCE / 10)
        converged = change < _TOLERANCE and swept > 0
        swept += 1
        if budget.cut_short():
            break

    if graph.sure.all(axis=1).any() or np.isnan(graph.totals).any():
        raise ImpossibleError
    odds = np.where(graph.sure[:, 1], np.inf, np.where(graph.sure[:, 0], -np.inf, graph.totals))
    beliefs = np.exp(-np.logaddexp(0, -odds[: len(gates)])).tolist()
    observed = any(gate.observed is not None for gate in gates.values())
    return Posterior(
        dict(zip(gates, beliefs, strict=True)),
        _bethe(graph, odds) if observed else 0.0,
        "exact" if is_forest else "bp",
        {} if is_forest else dict.fromkeys(gates, (0.0, 1.0)),
        converged,
        is_forest,
    )


def _bethe(graph: kernels.Graph, odds: Array) -> float:
    """The log evidence that the messages imply, which on a forest is exact."""

    def logs(ratio: Array) -> Array:
        pair: Array = -np.logaddexp(0, np.stack([ratio, -ratio]))
        return pair

    sent = logs(graph.messages)
    negated = graph.literals < 0
    nodes = np.where(negated, ~graph.literals, graph.literals)
    at_nodes = np.stack([np.bincount(nodes, side, len(odds)) for side in sent])
    at_nodes[0, odds == np.inf] = at_nodes[1, odds == -np.inf] = NEVER
    at_edges = np.logaddexp.reduce(sent + logs(graph.seen))
    return float(graph.log_norms.sum() + np.logaddexp.reduce(at_nodes).sum() - at_edges.sum())
