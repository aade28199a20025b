"""The likelihood of gates whose premises are known.

A gate sees the parameters only through a sum. For a log-linear gate that is its log-odds; for a
noisy OR it is -log P(false), to which a cause adds its rate, -log(1 - P). So either gate is a
generalised linear model, and the log likelihood is concave.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lbmsolve.qbbn.gates import Gate, Rule, variable
from lbmsolve.qbbn.grounding import Grounding
from lbmsolve.support.arrays import Array


class Families(NamedTuple):
    """Rows of gate and premises, each with how often the gate was false and true there."""

    # How many times each parameter enters the row's sum, and what known numbers add to it.
    design: Any
    offsets: Array
    log_linear: Array
    counts: Array

    def log_chances(self, parameters: Array) -> Array:
        sums = self.design @ parameters + self.offsets
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            noisy = np.stack([-sums, np.log(-np.expm1(-sums))], axis=1)
        weighted = -np.logaddexp(0, np.stack([sums, -sums], axis=1))
        return np.where(self.log_linear[:, None], weighted, noisy)

    def slopes(self, parameters: Array) -> tuple[float, Array, Array]:
        """The log likelihood, and its derivative by each row's sum, for false and for true."""
        logs = self.log_chances(parameters)
        logs, chances = np.where(self.counts > 0, logs, 0.0), np.exp(logs)
        down = self.counts[:, 0] * np.where(self.log_linear, chances[:, 1], 1)
        up = chances[:, 0] / np.where(self.log_linear, 1, np.maximum(chances[:, 1], 1e-280))
        return float((self.counts * logs).sum()), down, self.counts[:, 1] * up

    def gradient(self, parameters: Array) -> tuple[float, Array]:
        value, down, up = self.slopes(parameters)
        return value, self.design.T @ (up - down)

    def trials(self) -> Array:
        """How often each parameter entered a sum."""
        trials: Array = self.design.T @ self.counts.sum(axis=1)
        return trials


def stacked(parts: Sequence[Families]) -> Families:
    design, *others = zip(*parts, strict=True)
    return Families(sparse.vstack(design, format="csr"), *map(np.concatenate, others))


def _holds(body: Sequence[int], values: Mapping[int, Array] | Array, cases: int) -> Array:
    result = np.ones(cases, bool)
    for literal in body:
        result &= values[variable(literal)] == (literal >= 0)
    return result


class Parameters:
    """The unknown numbers, each a statement and a position among its numbers."""

    def __init__(self, grounding: Grounding) -> None:
        self.grounding, self.statements = grounding, grounding.program.statements
        places = [
            (number, position)
            for number, statement in enumerate(self.statements)
            for position, value in enumerate(statement.numbers)
            if math.isnan(value)
        ]
        self.index = {place: i for i, place in enumerate(places)}
        self.is_weight = np.array([self.statements[n].log_linear for n, _ in places], bool)

    def start(self, rng: np.random.Generator) -> Array:
        """Unequal, so that hidden propositions can take different parts."""
        size = len(self.index)
        return np.where(self.is_weight, rng.uniform(0.1, 0.6, size), rng.uniform(0.4, 0.9, size))

    def scattered(self, rng: np.random.Generator) -> Array:
        """A start from anywhere in the likely range."""
        size = len(self.index)
        rates = -np.log1p(-rng.beta(0.5, 0.9, size).clip(0.01, 0.97))
        return np.where(self.is_weight, rng.normal(0, 2, size), rates)

    def number(self, statement: int, position: int, parameters: Array) -> float:
        if (statement, position) in self.index:
            return float(parameters[self.index[statement, position]])
        return self.statements[statement].numbers[position]

    def filled(self, node: int, gate: Gate, parameters: Array) -> Gate:
        """The gate with these values for its unknowns."""
        if gate.bias is not None:
            totals = self.grounding.groundings[node]
            weights = {n: [self.number(n, i, parameters) for i in (0, 1)] for n in totals}
            rules = [
                r._replace(on=weights[r.statement][0] - weights[r.statement][1]) for r in gate.rules
            ]
            return Gate(rules, sum(weights[n][1] * total for n, total in totals.items()))
        rules = []
        for rule in gate.rules:
            if (rule.statement, 0) in self.index:
                rate = self.number(rule.statement, 0, parameters)
                rule = Rule(rule.body, math.log(-math.expm1(-rate)), -rate, rule.statement)
            rules.append(rule)
        return Gate(rules)

    def terms(
        self, node: int, gate: Gate, values: Mapping[int, Array] | Array, cases: int
    ) -> tuple[dict[int, Array], Array]:
        """For each case of the premises: how often each parameter counts, and the known rest."""
        times: dict[int, Array] = defaultdict(lambda: np.zeros(cases))
        offsets = np.zeros(cases)
        holding: dict[int, Array] = defaultdict(lambda: np.zeros(cases))
        for rule in gate.rules:
            where = _holds(rule.body, values, cases)
            if gate.bias is not None:
                holding[rule.statement] += where
            elif (rule.statement, 0) in self.index:
                times[self.index[rule.statement, 0]] += where
            else:
                offsets[where] -= rule.off
        if gate.bias is not None:
            for statement, total in self.grounding.groundings[node].items():
                for position, count in enumerate([holding[statement], total - holding[statement]]):
                    if (statement, position) in self.index:
                        times[self.index[statement, position]] += count
                    else:
                        offsets += count * self.statements[statement].numbers[position]
        return times, offsets

    def families(
        self, log_linear: bool, times: dict[int, Array], offsets: Array, counts: Array
    ) -> Families:
        rows = len(offsets)
        entries = np.array(list(times.values())).reshape(len(times), rows).T.ravel()
        layout = (
            entries,
            np.tile(np.array(list(times), int), rows),
            np.arange(rows + 1) * len(times),
        )
        design = sparse.csr_array(layout, shape=(rows, len(self.index)))
        design.eliminate_zeros()
        return Families(design, offsets, np.full(rows, log_linear), counts)

    def counted(
        self,
        log_linear: bool,
        times: dict[int, Array],
        offsets: Array,
        outcomes: Array,
        weights: Array,
    ) -> Families:
        """Families from cases in which the gate's value is known too. Like rows are merged."""
        kinds = np.unique(offsets, return_inverse=True)[1]
        for column in times.values():
            if int(kinds.max()) * int(column.max() + 1) > 2**60:
                kinds = np.unique(kinds, return_inverse=True)[1]
            kinds = kinds * int(column.max() + 1) + column.astype(np.int64)
        _, first, kinds = np.unique(kinds, return_index=True, return_inverse=True)
        counts = np.bincount(2 * kinds + outcomes, weights, 2 * len(first)).reshape(-1, 2)
        return self.families(
            log_linear, {i: column[first] for i, column in times.items()}, offsets[first], counts
        )
