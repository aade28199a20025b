"""Counting the cases of many gates in many worlds at once, where all their values are known."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lbmsolve.qbbn.fitting.families import Families, Parameters
from lbmsolve.qbbn.gates import NEVER, Gates, Rule, ancestry, variable
from lbmsolve.support.arrays import Array

_CELLS_AT_ONCE = 2_000_000
# In place of a parameter's index: the known numbers.
_KNOWN = -1

# A row, a column and a value.
Entry = tuple[int, int, float]


class Seen(NamedTuple):
    """Each has a column for each world."""

    # For each gate.
    outcomes: Array
    # For each rule.
    holding: Array
    # For each gate: a number that it shares with the others on its loop, or -1. A loop is a cycle
    # of true propositions through rules that hold, so that each might owe its truth to another.
    loops: Array


def _matrix(entries: list[Entry], shape: tuple[int, int], kind: type = float) -> Any:
    rows, columns, values = np.array(entries, float).reshape(-1, 3).T
    return sparse.csr_array((values.astype(kind), (rows.astype(int), columns.astype(int))), shape)


class Tally:
    """Gates and rules are numbered by their places in `nodes` and `rules`."""

    def __init__(self, unknowns: Parameters, gates: Gates) -> None:
        self.unknowns, self.gates = unknowns, gates
        self.nodes = np.array(list(gates), np.int64)
        self.place = {node: place for place, node in enumerate(gates)}
        # A cause that cannot fire, or that needs its own conclusion, changes nothing.
        kept = [
            (place, position, rule)
            for place, (node, gate) in enumerate(gates.items())
            for position, rule in enumerate(gate.rules)
            if rule.on != NEVER and node not in rule.body
        ]
        self.heads = np.array([place for place, _, _ in kept], np.int64)
        self.positions = np.array([position for _, position, _ in kept], np.int64)
        self.rules: list[Rule] = [rule for _, _, rule in kept]
        self.is_noisy = np.array([gate.bias is None for gate in gates.values()], bool)
        # For each rule: the index of its unknown probability, or -1.
        indexes = [unknowns.index.get((rule.statement, 0), _KNOWN) for rule in self.rules]
        self.parameters = np.where(self.is_noisy[self.heads], indexes, _KNOWN).astype(np.int64)

        literals = [(i, literal) for i, rule in enumerate(self.rules) for literal in rule.body]
        signs = [(i, variable(literal), 1.0 if literal >= 0 else -1.0) for i, literal in literals]
        self._signs = _matrix(signs, (len(kept), len(unknowns.grounding.gates)), np.int32)
        self._needed = np.array([sum(lit >= 0 for lit in rule.body) for rule in self.rules])
        shape = (len(gates), len(kept))
        causes = [(place, i, 1.0) for i, place in enumerate(self.heads.tolist())]
        self._causes = _matrix(causes, shape, bool)
        self._certain = _matrix([c for c in causes if self.rules[c[1]].off == NEVER], shape, bool)
        cycles = ancestry(unknowns.grounding.gates, gates).cycles
        links = [
            (i, self.place[literal])
            for i, literal in literals
            if literal in cycles and cycles[literal] is cycles.get(int(self.nodes[self.heads[i]]))
        ]
        self._links = np.array(links, np.int64).reshape(-1, 2).T
        self._groups = list(self._grouped())

    def _grouped(self) -> Iterator[tuple[Array, list[int], Any, Array]]:
        """Gates that have the same parameters: their places, those parameters and then `_KNOWN`,
        and the linear map from the rules that hold to how often each enters each gate's sum.
        """
        unknowns = self.unknowns

        def term(statement: int, position: int) -> tuple[int, float]:
            index = unknowns.index.get((statement, position), _KNOWN)
            return index, 1.0 if index >= 0 else unknowns.statements[statement].numbers[position]

        # By gate: a parameter, an amount, and the rule that must hold, if any.
        terms: list[list[tuple[int, float, int | None]]] = [[] for _ in self.gates]
        for place, node in enumerate(self.gates):
            if not self.is_noisy[place]:
                for statement, total in unknowns.grounding.groundings[node].items():
                    index, amount = term(statement, 1)
                    terms[place].append((index, amount * total, None))
        for i, (place, rule) in enumerate(zip(self.heads.tolist(), self.rules, strict=True)):
            if not self.is_noisy[place]:
                index, amount = term(rule.statement, 1)
                terms[place] += [(*term(rule.statement, 0), i), (index, -amount, i)]
            elif self.parameters[i] >= 0:
                terms[place].append((int(self.parameters[i]), 1.0, i))
            elif rule.off != NEVER:
                terms[place].append((_KNOWN, -rule.off, i))

        alike: dict[tuple[bool, frozenset[int]], list[int]] = defaultdict(list)
        for place, own in enumerate(terms):
            alike[self.is_noisy[place], frozenset(t[0] for t in own) - {_KNOWN}].append(place)
        for (_, used), places in alike.items():
            indexes = [*sorted(used), _KNOWN]
            first_row = {index: k * len(places) for k, index in enumerate(indexes)}
            entries, constants = [], np.zeros((len(indexes) * len(places), 1))
            for row, place in enumerate(places):
                for index, amount, needs in terms[place]:
                    if needs is None:
                        constants[first_row[index] + row] += amount
                    else:
                        entries.append((first_row[index] + row, needs, amount))
            needed = np.unique([column for _, column, _ in entries]).astype(np.int64)
            matrix = _matrix(entries, (len(constants), len(self.rules)))[:, needed]
            yield np.array(places), indexes, (matrix, needed), constants

    def slices(self, worlds: int) -> Iterator[slice]:
        """As many worlds at a time as fit in memory."""
        step = max(64, _CELLS_AT_ONCE // (len(self.rules) + len(self.nodes) + 1))
        return (slice(first, first + step) for first in range(0, worlds if self.gates else 0, step))

    def read(self, values: Array) -> Seen:
        """`values` has a row for every proposition in the network."""
        true = values == 1
        outcomes, holding = true[self.nodes], self._signs @ true == self._needed[:, None]
        loops = np.full(outcomes.shape, -1, np.int32)
        rules, premises = self._links
        if len(rules):
            links, worlds = np.nonzero(holding[rules] & outcomes[self.heads[rules]])
            ends = [end[links] * true.shape[1] + worlds for end in (premises, self.heads[rules])]
            graph = sparse.csr_array((np.ones(len(links)), ends), (outcomes.size,) * 2)
            labels = connected_components(graph, connection="strong")[1].reshape(outcomes.shape)
            loops = np.where(np.bincount(labels.ravel())[labels] > 1, labels, loops)
        return Seen(outcomes, holding, loops)

    def contradicted(self, seen: Seen) -> Array:
        """Where a noisy OR is true with no cause, or false in spite of a certain one."""
        wrong = np.where(
            seen.outcomes, ~(self._causes @ seen.holding), self._certain @ seen.holding
        )
        contradicted: Array = wrong & self.is_noisy[:, None]
        return contradicted

    def families(self, seen: Seen, weights: Array) -> list[Families]:
        """`weights` says how often each gate counts in each world."""
        settled = (self._certain @ seen.holding) & self.is_noisy[:, None]
        parts = []
        for places, indexes, (matrix, needed), constants in self._groups:
            counted = np.where(settled[places], 0, weights[places]).ravel()
            cases = np.flatnonzero(counted)
            if len(cases):
                sums = (matrix @ seen.holding[needed] + constants).reshape(len(indexes), -1)
                times = dict(zip(indexes, sums[:, cases], strict=True))
                offsets, outcomes = times.pop(_KNOWN), seen.outcomes[places].ravel()[cases]
                log_linear = not self.is_noisy[places[0]]
                parts.append(
                    self.unknowns.counted(log_linear, times, offsets, outcomes, counted[cases])
                )
        return parts
