"""Exact inference through cycles: each proposition as a decision diagram over the causes.

Rules are applied to the diagrams until none changes, which gives the least fixed point in every
world at once (Vlasselaer et al. 2015).
"""

import heapq
import math
from collections.abc import Collection

import numpy as np

from lbmsolve.counting.tables import MAX_TABLE_BYTES
from lbmsolve.qbbn.gates import (
    NEVER,
    Gates,
    Posterior,
    ancestry,
    breadth_first,
    neighbours,
    parents,
    variable,
)
from lbmsolve.qbbn.rewrite import expand_weights, unused_numbers
from lbmsolve.qbbn.simplify import ImpossibleError
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.loading import working_time
from lbmsolve.support.supervisor import Budget

_MAX_FRONTIER = 18
_FEW_CAUSES = 64
_BYTES_PER_NODE = 48
_STEPS_PER_SLICE = 1 << 20


def solve(gates: Gates, asked: Collection[int], seconds: float, budget: Budget) -> Posterior:
    place = {node: position for position, node in enumerate(_narrow_order(gates))}
    gates, fresh = dict(gates), unused_numbers(gates)
    for node, gate in list(gates.items()):
        if gate.bias is not None:
            place[node] = max(place[other] for other in [node, *parents(gate)])
            gates[node] = expand_weights(gate, gates, fresh)
    # A cause is decided as soon as the propositions that it links have been reached.
    causes = sorted(
        (sorted((place.get(variable(n), 0) for n in (node, *rule.body)), reverse=True), node, i)
        for node, gate in gates.items()
        for i, rule in enumerate(gate.rules)
        if rule.off != NEVER
    )
    chances = np.array([gates[node].rules[i][1:3] for _, node, i in causes]).reshape(-1, 2)
    cause_nodes = {(node, i): level + 2 for level, (_, node, i) in enumerate(causes)}
    diagrams = _Diagrams(len(causes), seconds, budget)

    value: dict[int, int] = dict.fromkeys(gates, 0)

    def derive(node: int) -> bool:
        before = value[node]
        for i, rule in enumerate(gates[node].rules):
            term = cause_nodes.get((node, i), 1)
            for literal in rule.body:
                term = diagrams.both(term, value[variable(literal)], literal >= 0)
            value[node] = diagrams.either(value[node], term)
        return value[node] != before

    order = ancestry(gates, gates)
    for node in order.sequence:
        members = order.cycles.get(node)
        if members is None:
            derive(node)
        elif node == members[0]:
            sweep = sorted(members, key=place.__getitem__)
            while sum(map(derive, sweep)):
                sweep.reverse()

    evidence = 1
    for node in sorted(place, key=place.__getitem__, reverse=True):
        if (observed := gates[node].observed) is not None:
            evidence = diagrams.both(evidence, value[node], observed)
    joints = {node: diagrams.both(evidence, value[node], True) for node in gates if node in asked}
    log_evidence, *logs = diagrams.log_probabilities([evidence, *joints.values()], chances)
    if log_evidence == NEVER:
        raise ImpossibleError
    probabilities = (math.exp(log - log_evidence) for log in logs)
    return Posterior(dict(zip(joints, probabilities, strict=True)), log_evidence)


def has_few_causes(gates: Gates) -> bool:
    """Diagrams over few variables are often small, however many rules join them."""
    return (
        sum(
            1 if gate.bias is not None else sum(rule.off != NEVER for rule in gate.rules)
            for gate in gates.values()
        )
        <= _FEW_CAUSES
    )


def _narrow_order(gates: Gates) -> list[int]:
    """An order in which few propositions at a time have links both behind and ahead."""
    linked = {node: set(around) - {node} for node, around in neighbours(gates).items()}
    reach = breadth_first(linked, [next(iter(gates))])
    starts = [reach[-1], *reach[:: -max(1, len(reach) // 12)]] if len(gates) < 300 else reach[-1:]
    found = [order for start in starts if (order := _grow(linked, start))]
    if not found and not has_few_causes(gates):
        raise TooHardError("it is too tangled for decision diagrams")
    return min(found)[1] if found else reach


def _grow(linked: dict[int, set[int]], start: int) -> tuple[float, list[int]] | None:
    ahead = {node: set(around) for node, around in linked.items()}
    frontier: set[int] = set()
    order: dict[int, None] = {}
    spare = [start, *linked]
    cost = 0.0
    while len(order) < len(linked):
        options = {o for node in frontier for o in heapq.nsmallest(8, ahead[node])}
        node = min(
            options or [next(node for node in spare if node not in order)],
            key=lambda option: (
                bool(ahead[option]) - sum(ahead[other] == {option} for other in frontier),
                len(ahead[option]) - len(linked[option] & frontier),
            ),
        )
        order[node] = None
        for other in linked[node]:
            ahead[other].remove(node)
        frontier = {other for other in (*frontier, node) if ahead[other]}
        if len(frontier) > _MAX_FRONTIER:
            return None
        cost += 4.0 ** len(frontier)
    return cost, list(order)


class _Diagrams:
    """A growing store of diagrams. Nodes 2, 3, ... are the variables themselves."""

    def __init__(self, levels: int, seconds: float, budget: Budget) -> None:
        from lbmsolve.counting import diagram_kernels

        self.kernels, self.budget = diagram_kernels, budget
        nodes = [(levels, 0, 0), (levels, 1, 1), *((level, 0, 1) for level in range(levels))]
        empty = np.zeros((0, 4), np.int32)
        stack, counts = np.zeros((levels + 2, 4), np.int64), np.array([len(nodes), 0])
        self.store = diagram_kernels.Store(
            np.array(nodes, np.int32), empty[:, 0], empty, stack, counts
        )
        self.end = working_time() + seconds
        self._grow()

    def _grow(self) -> None:
        old = self.store.nodes
        capacity = max(1 << 15, 4 << (len(old) - 1).bit_length())
        if capacity * _BYTES_PER_NODE > MAX_TABLE_BYTES:
            raise TooHardError("its decision diagrams would not fit in memory")
        nodes = np.empty((capacity, 3), np.int32)
        nodes[: len(old)] = old
        unique, memo = np.zeros(2 * capacity, np.int32), np.zeros((capacity // 2, 4), np.int32)
        self.store = self.store._replace(nodes=nodes, unique=unique, memo=memo)
        self.kernels.index(self.store)

    def _combine(self, operation: int, a: int, b: int) -> int:
        counts, allowed = self.store.counts, _STEPS_PER_SLICE
        while True:
            self.budget.check()
            if working_time() > self.end:
                raise TooHardError("its decision diagrams would take too long")
            # The memo keeps most of what an interrupted attempt had done.
            result = self.kernels.combine(self.store, operation, a, b, counts[1] + allowed)
            if result != self.kernels.FULL:
                return result
            if counts[0] == len(self.store.nodes):
                self._grow()
            else:
                allowed += allowed // 4

    def both(self, a: int, b: int, positive: bool) -> int:
        return self._combine(self.kernels.AND if positive else self.kernels.AND_NOT, a, b)

    def either(self, a: int, b: int) -> int:
        return self._combine(self.kernels.OR, a, b)

    def log_probabilities(self, roots: list[int], chances: np.ndarray) -> list[float]:
        nodes, _, _, stack, counts = self.store
        known = np.full(counts[0], np.nan)
        known[:2] = NEVER, 0.0
        return [self.kernels.log_probability(nodes, chances, root, known, stack) for root in roots]
