"""Rules compiled once by the counting core, and asked about every row of every batch.

Beliefs are log odds, one row a case. An infinite one is a certainty, whose other literal gets a
cost in place of a weight of zero. So certainties that contradict the rules give way as little as
they can.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from lbmsolve.counting.dnnf import integers
from lbmsolve.counting.dnnf.circuit import Circuit
from lbmsolve.counting.dnnf.compiler import Compiler
from lbmsolve.counting.dnnf.passes import Wiring, downward
from lbmsolve.counting.weighted_cnf import weighted_cnf
from lbmsolve.learn.layer.rules import ContradictoryRulesError
from lbmsolve.logic.factors import Factor
from lbmsolve.support.arrays import Array, Bools, starts_of

# Counting work, not time, gives every machine the same outcome.
_WORK, _WORK_PER_LITERAL, _MEMORY = 300_000_000, 5_000, 2**29
# The log probability of a certainty that has to give way, as in PyTorch's binary cross-entropy.
_LOG_OF_ZERO = -100.0
# Beside a larger log weight, rounding would show in the beliefs.
_LARGE_WEIGHT = 1e6
# Literals evaluated at a time, few enough to stay in the processor's cache.
_BLOCK = 1 << 15


class CompiledRules:
    """A world weighs exp(-`unit` * cost). The circuit's helper variables follow the columns."""

    def __init__(self, circuit: Circuit, costs: Array, constant: int, unit: float) -> None:
        if costs.max(initial=0) * unit > _LARGE_WEIGHT:
            circuit, costs, least = _with_relative_costs(circuit, costs)
            constant += least
        self._circuit, self._costs = circuit, costs
        self._logs, self._log_constant = -unit * costs.astype(float), -unit * constant

    def sums(self, odds: Array) -> tuple[Array, Array]:
        """A literal table of probabilities for each row, and each row's log probability."""
        chances, totals = np.empty((*odds.shape, 2)), np.empty(len(odds))
        for rows, table, broken in self._blocks(odds, weighted=True):
            found = self._circuit.marginals(table, broken)
            chances[rows] = found.probabilities[:, : odds.shape[1]]
            scale = np.log1p(np.exp(-np.abs(odds[rows]))).sum(axis=1)
            totals[rows] = found.log_count - scale + _LOG_OF_ZERO * found.cost
        return chances, np.minimum(totals + self._log_constant, 0)

    def covariance_products(self, odds: Array, directions: Array) -> Array:
        """How the literals' probabilities change as their log weights move in `directions`."""
        products, count = np.empty(directions.shape), odds.shape[1]
        for rows, table, broken in self._blocks(odds, weighted=True):
            moves = np.zeros(table.shape)
            moves[:, :count] = directions[rows]
            products[rows] = self._circuit.covariance_products(table, moves, broken)[:, :count]
        return products

    def heaviest(self, odds: Array, soft_first: bool) -> Bools | None:
        """If `soft_first`, cost outranks the beliefs. None if it is too large to rank by."""
        above_any_cost = int(self._costs.sum()) + 1
        if soft_first and above_any_cost * (odds.shape[1] + 1) >= 2**62:
            return None
        worlds = np.empty(odds.shape, bool)
        for rows, table, costs in self._blocks(odds, weighted=not soft_first):
            if soft_first and above_any_cost > 1:
                broken = 0 if costs is None else costs
                costs = self._costs.astype(np.int64) + above_any_cost * broken
            worlds[rows] = self._circuit.heaviest(table, costs)[:, : odds.shape[1]]
        return worlds

    def _blocks(self, odds: Array, weighted: bool) -> Iterator[tuple[slice, Array, Bools | None]]:
        """Some rows, their literals' log weights, and which literals break a certainty, if any.

        A variable's likelier literal weighs 1, before the soft rules if `weighted`.
        """
        step, count = 1 + _BLOCK // (self._logs.size + 1), odds.shape[1]
        for first in range(0, len(odds), step):
            part = odds[first : first + step]
            table, broken = np.zeros((len(part), *self._logs.shape)), None
            np.minimum(part, 0, out=table[:, :count, 0])
            np.minimum(-part, 0, out=table[:, :count, 1])
            if np.isinf(part).any():
                broken = np.isinf(table)
                table[broken] = 0.0
            if weighted:
                table += self._logs
            yield slice(first, first + step), table, broken


def compile_rules(
    factors: Sequence[Factor], count: int, unit: float = 1.0, patience: int = 1
) -> CompiledRules | None:
    """Over variables 1 to `count`. None if that takes too much work or memory."""
    cnf = weighted_cnf(factors, range(1, count + 1))
    compiler = Compiler(cnf.clauses, projection=cnf.projection, defined=cnf.defined, memory=_MEMORY)
    limit = patience * (_WORK + _WORK_PER_LITERAL * len(cnf.clauses.literals))
    try:
        compiler.run(stop=lambda: compiler.work > limit or not compiler.keeps_circuit)
    except MemoryError:
        return None
    if not (compiler.done and compiler.keeps_circuit):
        return None
    if (circuit := compiler.circuit()).is_empty:
        raise ContradictoryRulesError
    return CompiledRules(_pruned(circuit), cnf.costs, cnf.constant, unit)


def _pruned(circuit: Circuit) -> Circuit:
    """Without the nodes that the root does not reach, which every row would pay for."""
    leaf_count, starts, slots = circuit.wiring
    paths = np.zeros(leaf_count + len(starts) // 2)
    paths[:leaf_count] = paths[-1] = 1
    downward(circuit.wiring, np.ones(len(starts) - 1), paths)
    numbers = (np.cumsum(paths > 0) - 1).astype(np.uint32)
    kept, lengths = np.repeat(paths[leaf_count:] > 0, 2), np.diff(starts)
    entries = numbers[slots[np.repeat(kept, lengths)]]
    return Circuit(Wiring(leaf_count, starts_of(lengths[kept]), entries))


def _with_relative_costs(circuit: Circuit, costs: Array) -> tuple[Circuit, Array, int]:
    """The same worlds, their costs beyond the least, and the least.

    Each branch gains a leaf for what it costs beyond its node's cheaper one, so large costs cancel
    in whole numbers.
    """
    leaf_count, starts, slots = circuit.wiring
    totals = np.zeros(leaf_count + len(starts) // 2, object)
    totals[:leaf_count] = costs.ravel()
    integers.least_costs.py_func(circuit.wiring, totals, np.zeros(len(starts) - 1, bool))  # type: ignore[attr-defined]
    running = np.concatenate([[0], np.cumsum(totals[slots])])
    extras = np.diff(running[starts]) - np.repeat(totals[leaf_count:], 2)
    dearer = (extras > 0).astype(bool)
    amounts, kinds = np.unique(extras[dearer], return_inverse=True)
    moved = np.where(slots < leaf_count, slots, slots + 2 * len(amounts)).astype(np.uint32)
    wiring = Wiring(
        leaf_count + 2 * len(amounts),
        starts_of(np.diff(starts) + dearer),
        np.insert(moved, starts[1:][dearer], leaf_count + 2 * kinds),
    )
    relative = np.zeros((wiring.leaf_count // 2, 2), object)
    relative[len(costs) :, 0] = amounts
    return Circuit(wiring), relative, int(totals[-1])
