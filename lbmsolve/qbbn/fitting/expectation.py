"""EM's E step, exactly: one junction tree, run over many worlds at once."""

import math

import numpy as np

from lbmsolve.qbbn.exact.factors import narrowed
from lbmsolve.qbbn.exact.junction import JunctionTree
from lbmsolve.qbbn.fitting.families import Families, Parameters, stacked
from lbmsolve.qbbn.gates import NEVER, Gates, parents
from lbmsolve.qbbn.limits import Budget, TooHardError
from lbmsolve.qbbn.rewrite import unroll_small_cycles, unused_numbers
from lbmsolve.qbbn.worlds import UNKNOWN
from lbmsolve.support.arrays import Array

_SECONDS_PER_STEP = 0.5
_ENTRIES_AT_ONCE = 2e6
# The log likelihood of false and true, for a cell that says false, true, or nothing (-1).
_EVIDENCE = np.array([[0.0, NEVER, 0.0], [NEVER, 0.0, 0.0]])


class ImpossibleWorldError(Exception):
    def __init__(self, row: int, node: int | None = None, proven: bool = True) -> None:
        self.row, self.node, self.proven = row, node, proven


class Expectation:
    def __init__(self, unknowns: Parameters, gates: Gates, values: Array) -> None:
        """`values` has a row for each proposition and a column for each world."""
        gates, cyclic = unroll_small_cycles(gates)
        if cyclic:
            raise TooHardError("it has long cycles")
        by_world = np.ascontiguousarray(values.T)
        _, self.rows, self.weights = np.unique(
            by_world.view(f"V{len(values)}"), return_index=True, return_counts=True
        )
        self.values, cases = np.ascontiguousarray(values[:, self.rows]), len(self.rows)
        complete = set(np.flatnonzero((values != UNKNOWN).all(axis=1)).tolist())
        known, uncertain = [], {}
        for node, gate in gates.items():
            if not complete.issuperset([node, *parents(gate)]):
                uncertain[node] = gate
                continue
            times, offsets = unknowns.terms(node, gate, self.values, cases)
            if gate.bias is None:
                never = (offsets + sum(times.values()) == 0) & (self.values[node] == 1)
                self._refuse(never | ((offsets == math.inf) & (self.values[node] == 0)), node)
            known.append(unknowns.counted(gate, times, offsets, self.values[node], self.weights))

        uncertain = narrowed(uncertain, unused_numbers(gates))
        self.scopes, tables = [], []
        for node, gate in uncertain.items():
            scope = parents(gate)
            grid = np.indices((2,) * len(scope), np.int8).reshape(len(scope), 1 << len(scope))
            terms = unknowns.terms(node, gate, dict(zip(scope, grid, strict=True)), 1 << len(scope))
            tables.append(unknowns.families(gate, *terms, np.zeros((1 << len(scope), 2))))
            self.scopes.append((*scope, node))
        self.families = stacked(tables + known)
        self.ends = np.cumsum([0, *(len(table.offsets) for table in tables)])
        self.seen = sorted({node for scope in self.scopes for node in scope if node < len(values)})
        self.is_complete = not uncertain
        if uncertain:
            scopes = self.scopes + [(node,) for node in self.seen]
            self.tree = JunctionTree(scopes, max(_SECONDS_PER_STEP / cases, 1e-6), Budget())

    def _refuse(self, impossible: Array, node: int | None = None) -> None:
        if impossible.any():
            raise ImpossibleWorldError(int(self.rows[impossible].min()), node)

    def expect(self, parameters: Array) -> tuple[float, Families]:
        """The log likelihood, and the families with their expected counts."""
        logs, counts = self.families.log_chances(parameters), self.families.counts.copy()
        total = float(counts[counts > 0] @ logs[counts > 0])
        if self.is_complete:
            return total, self.families
        spans = [slice(a, b) for a, b in zip(self.ends[:-1], self.ends[1:], strict=True)]
        tables = [
            logs[span].reshape((2,) * len(scope) + (1,))
            for span, scope in zip(spans, self.scopes, strict=True)
        ]
        step = max(64, int(_ENTRIES_AT_ONCE / self.tree.entries))
        log_evidence = np.empty(len(self.rows))
        for first in range(0, len(self.rows), step):
            some = slice(first, first + step)
            evidence = [_EVIDENCE[:, self.values[node, some]] for node in self.seen]
            log_evidence[some], _, joints = self.tree.calibrate(
                tables + evidence, Budget(), families=range(len(tables))
            )
            for number, span in enumerate(spans):
                joint = joints[number].reshape(-1, 2, joints[number].shape[-1])
                counts[span] += (joint * self.weights[some]).sum(axis=2)
        self._refuse(log_evidence == NEVER)
        return total + float(log_evidence @ self.weights), self.families._replace(counts=counts)
