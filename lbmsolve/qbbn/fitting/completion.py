"""EM's E step by sampling, for networks too tangled to do exactly: a chain completes each world."""

import math

import numpy as np

from lbmsolve.qbbn.fitting.expectation import ImpossibleWorldError
from lbmsolve.qbbn.fitting.families import Families, Parameters, holds, stacked
from lbmsolve.qbbn.gates import Gate, Gates, ancestry, variable
from lbmsolve.qbbn.limits import Budget
from lbmsolve.qbbn.sampling.chain_kernels import Chains, Target
from lbmsolve.qbbn.sampling.circuit import flatten, random_state
from lbmsolve.qbbn.sampling.population import run_chains
from lbmsolve.qbbn.sampling.wiring import cause_odds, wire
from lbmsolve.qbbn.worlds import UNKNOWN
from lbmsolve.support.arrays import Array

_ATTEMPTS = 40
_PENALTIES = (2.0, 4.0, 8.0, 16.0, 32.0)


def _relevant(gates: Gates, values: Array) -> Array:
    """The worlds in which each proposition can bear on a value that was seen.

    Elsewhere its draws only echo the parameters, and would pass for evidence about them.
    """
    relevant: Array = values != UNKNOWN
    pending = dict.fromkeys(ancestry(gates, gates).sequence)
    while pending:
        node, _ = pending.popitem()
        for rule in gates[node].rules:
            live = relevant[node].copy()
            for literal in rule.body:
                live &= values[variable(literal)] != (literal < 0)
            for parent in map(variable, rule.body):
                if (live > relevant[parent]).any():
                    relevant[parent] |= live
                    pending[parent] = None
    return relevant


class Completion:
    def __init__(
        self,
        unknowns: Parameters,
        gates: Gates,
        values: Array,
        rng: np.random.Generator,
    ) -> None:
        """`values` has a row for each proposition and a column for each world."""
        self.unknowns, self.gates, self.random = unknowns, gates, random_state(rng)
        self._set(np.where(unknowns.is_weight, 0.0, math.log(2)))
        self.relevant = _relevant(gates, values)
        worlds = values.shape[1]
        required = np.ascontiguousarray(values[self.sequence].T)
        states = np.zeros((worlds, len(self.cause_rules)), np.bool_)
        broken = np.ones(worlds, np.int64)
        self.chains = Chains(states, required, np.zeros(worlds), broken, np.empty_like(required))
        # Each chain must first be brought to agree with its world, however rare that is.
        for attempt in range(_ATTEMPTS):
            rows = np.flatnonzero(broken)
            some = Chains(*(column[rows] for column in self.chains))
            for penalty in _PENALTIES:
                self._run(some, Target(self.odds.clip(-1, 1), 0.0, penalty), 1 + attempt // 4)
            states[rows], broken[rows] = some.states, some.broken
            if not broken.any():
                return
        raise ImpossibleWorldError(int(np.flatnonzero(broken)[0]), proven=False)

    def _set(self, parameters: Array) -> None:
        filled = {
            node: self.unknowns.filled(node, gate, parameters) for node, gate in self.gates.items()
        }
        self.circuit, self.sequence = flatten(filled)
        self.wiring, self.cause_rules = wire(self.circuit)
        self.odds: Array = cause_odds(self.circuit.on, self.circuit.off, self.cause_rules)

    def _run(self, chains: Chains, target: Target, sweeps: int) -> None:
        no_hits = np.zeros(0, np.int64)
        run_chains(self.wiring, target, chains, sweeps, no_hits, self.random, Budget())

    def draw(self, parameters: Array) -> Families:
        self._set(parameters)
        self._run(self.chains, Target(self.odds, 1.0, math.inf), 3)
        unknowns, worlds = self.unknowns, len(self.chains.states)
        values = dict(zip(self.sequence, np.ascontiguousarray(self.chains.values.T), strict=True))
        causes = {rule: i for i, rule in enumerate(self.cause_rules.tolist())}
        parts = []
        # On a cycle, the propositions alone do not say what supports what, but the causes do.
        tallies = np.zeros((len(unknowns.index), 2))
        for position, node in enumerate(self.sequence):
            gate, relevant = self.gates[node], self.relevant[node]
            if not self.circuit.cycle_ends[position]:
                times, offsets = unknowns.terms(node, gate, values, worlds)
                if times:
                    parts.append(unknowns.counted(gate, times, offsets, values[node], relevant))
                continue
            for number, rule in enumerate(gate.rules, self.circuit.rule_starts[position]):
                if (rule.statement, 0) in unknowns.index:
                    tried = relevant & holds(rule.body, values, worlds)
                    fired = self.chains.states[tried, causes[number]]
                    tallies[unknowns.index[rule.statement, 0]] += (
                        len(fired) - fired.sum(),
                        fired.sum(),
                    )
        for i in np.flatnonzero(~unknowns.is_weight).tolist():
            parts.append(unknowns.families(Gate([]), {i: np.ones(1)}, np.zeros(1), tallies[[i]]))
        return stacked(parts)
