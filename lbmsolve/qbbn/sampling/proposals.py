"""Ways to draw independent worlds whose importance weights have a proven bound.

Likelihood weighting draws forward, and no weight exceeds the product of each observation's best
likelihood. Under rarer evidence, mini-buckets draw the observations' ancestors, exactly if those
are narrow, and only what lies below them is drawn forward.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lbmsolve.counting.intervals import Batch, Proposal
from lbmsolve.counting.ordering import MAX_WIDTH
from lbmsolve.qbbn.exact.factors import narrowed, tables_of
from lbmsolve.qbbn.gates import Gate, Gates, ancestry, observed_in, parents, prior, size
from lbmsolve.qbbn.rewrite import unroll_small_cycles, unused_numbers
from lbmsolve.qbbn.sampling.flat import GIVEN, UNOBSERVED, flatten
from lbmsolve.qbbn.sampling.forward import fill, rows_per_batch
from lbmsolve.qbbn.sampling.forward_kernels import add_log_likelihoods
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.random_words import random_state
from lbmsolve.support.supervisor import Budget

if TYPE_CHECKING:
    from lbmsolve.counting.minibuckets import MiniBuckets

_UNROLLED = 8
_WIDEST = MAX_WIDTH
# For each gate and rule.
_SECONDS_TO_TABULATE = 1e-4


def proposals(gates: Gates, asked: Sequence[int], budget: Budget) -> Iterator[Proposal]:
    core = {node: gates[node] for node in ancestry(gates, observed_in(gates)).sequence}
    seconds = _SECONDS_TO_TABULATE * size(core)
    yield _Sampler(gates, {}, asked).proposal(None)._replace(seconds_to_build=seconds / 4)
    if seconds > budget.left():
        return
    unrolled = unroll_small_cycles(gates, _UNROLLED)[0]
    if upper := _tabulated(unrolled):
        from lbmsolve.counting.minibuckets import widening

        sampler = _Sampler(unrolled, upper, asked)
        yield from map(sampler.proposal, widening(tables_of(upper), budget, _WIDEST))


def _tabulated(gates: Gates) -> Gates:
    """The observations that are below no cycle and no gate too wide for tables, and all above."""
    order, barred = ancestry(gates, observed_in(gates)), set[int]()
    fresh = unused_numbers(gates)
    for node in order.sequence:
        try:
            if gates[node].bias is not None:
                narrowed({node: gates[node]}, fresh)
        except TooHardError:
            barred.add(node)
        if node in order.cycles or not barred.isdisjoint(parents(gates[node])):
            barred.add(node)
    roots = [node for node in observed_in(gates) if node not in barred]
    return {node: gates[node] for node in ancestry(gates, roots).sequence}


def _best_log_likelihood(gate: Gate) -> float:
    helping = [
        rule
        for rule in gate.rules
        if not rule.body or (gate.bias is None or rule.on > 0) == gate.observed
    ]
    return prior(Gate(helping, gate.bias))[not gate.observed]


class _Sampler:
    """Draws the gates below `upper`, given values for those."""

    def __init__(self, gates: Gates, upper: Gates, asked: Sequence[int]) -> None:
        lower = {node: gate for node, gate in gates.items() if node not in upper}
        used = {*asked, *(parent for gate in lower.values() for parent in parents(gate))}
        self.inputs = [node for node in upper if node in used]
        self.flat, nodes = flatten(dict.fromkeys(self.inputs, Gate([])) | lower)
        column = {node: position for position, node in enumerate(nodes)}
        self.columns = np.array([column[node] for node in self.inputs], np.int64)
        self.asked = np.array([column[node] for node in asked], np.int64)
        self.weighing = np.flatnonzero(self.flat.observed != UNOBSERVED)
        self.log_bound = sum(_best_log_likelihood(lower[node]) for node in observed_in(lower))
        # Observations are weighed, not drawn.
        marks = self.flat.observed.copy()
        marks[self.columns] = marks[self.weighing] = GIVEN
        self.drawn = self.flat._replace(observed=marks)

    def proposal(self, buckets: "MiniBuckets | None") -> Proposal:
        rows, log_bound = rows_per_batch(self.flat), self.log_bound
        weighed = int(np.diff(self.flat.rule_starts)[self.weighing].sum())
        seconds = 4e-10 * (len(self.flat.on) + len(self.flat.bias) + 1)
        if buckets or weighed:
            rows = min(rows, 64)
            seconds += 2e-9 * len(self.asked) + 2e-10 * weighed + 1e-8 * (len(self.weighing) + 1)
        if buckets:
            inputs, rows = buckets.rows(self.inputs), min(rows, buckets.batch // 64)
            log_bound, seconds = log_bound + buckets.log_bound, seconds + buckets.seconds_per_world

        def draw(rng: np.random.Generator) -> Batch:
            worlds, logs = np.zeros((rows, len(self.flat.bias)), np.uint64), np.zeros(64 * rows)
            if buckets:
                values, logs = buckets.draw(64 * rows, rng)
                packed = np.packbits(values[inputs], axis=1, bitorder="little")
                worlds[:, self.columns] = np.ascontiguousarray(packed).view("<u8").T
            fill(self.drawn, worlds, random_state(rng))
            if not (buckets or weighed):
                hits = np.bitwise_count(worlds[:, self.asked]).sum(axis=0, dtype=float)
                return Batch(64 * rows, 0.0, np.full(2, 64.0 * rows), np.stack([hits, hits]))
            add_log_likelihoods(self.flat, self.weighing, worlds, logs)
            octets = np.ascontiguousarray(worlds[:, self.asked].T, "<u8").view(np.uint8)
            values = np.unpackbits(octets, axis=1, bitorder="little")
            return Batch.of(values, np.minimum(logs - max(self.log_bound, -1e300), 0))

        return Proposal(log_bound, draw, seconds, buckets.seconds_to_build if buckets else 0.0)
