"""Weighted mini-buckets: an upper bound on the partition function, and a proposal to sample from.

Variable elimination is kept narrow by splitting each bucket, and Hölder's inequality bounds the sum
of the whole by power sums of the parts (Liu and Ihler 2011). Moment matching and weight updates
tighten the bound. Sampling backwards through the buckets gives importance weights that never
exceed it (Liu, Fisher and Ihler 2015). With no bucket split, the samples are exact.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from lbmsolve.counting import minibucket_kernels as kernels
from lbmsolve.counting.ordering import MAX_WIDTH, eliminate
from lbmsolve.counting.tables import Table
from lbmsolve.support.arrays import Array, starts_of
from lbmsolve.support.random_words import random_state
from lbmsolve.support.supervisor import Budget, OutOfTimeError

_ENTRIES_PER_SLICE = 1 << 20
_VALUES_PER_BATCH = 1 << 20
# Allows for rounding, relative to the sizes of the logs that were added.
_ROUNDING = 1e-12
_FIRST_WIDTH = 8
_ROUNDS = 8
_SECONDS_PER_ENTRY = 2.5e-8
_MAX_ENTRIES = 1 << 25


def widening(
    tables: Sequence[Table], budget: Budget, widest: int = MAX_WIDTH
) -> Iterator["MiniBuckets"]:
    """Ever wider mini-buckets, each tightened, until they are exact or no more fit."""
    order = narrow_order(tables, budget)
    for width in range(min(_FIRST_WIDTH, widest), widest + 1, 2):
        is_first = width <= _FIRST_WIDTH
        try:
            partition = Partition(tables, width, order, budget)
            fits = partition.entries <= _MAX_ENTRIES and partition.seconds < 0.7 * budget.left()
            if not (fits or is_first):
                return
            buckets = MiniBuckets(partition, budget)
            for _ in range(_ROUNDS - 1):
                if budget.left() <= 0 or abs(buckets.tighten()) < 0.02:
                    break
        except OutOfTimeError:
            if is_first:
                raise
            return
        yield buckets
        if buckets.is_exact:
            return


def narrow_order(tables: Sequence[Table], budget: Budget) -> list[int] | None:
    """A minimum fill-in order, unless the model is too wide to find one."""
    found = eliminate([scope for scope, _ in tables], 1e6, budget)
    return None if found is None else [node for node, _ in found.cliques]


class Partition:
    """Which tables and messages go into each mini-bucket of at most `width` variables.

    With no `order`, the variable that has the fewest neighbours left is eliminated next.
    """

    def __init__(
        self, tables: Sequence[Table], width: int, order: list[int] | None, budget: Budget
    ) -> None:
        self.tables, self.width = [table for table in tables if table.scope], width
        self.constant = sum(float(logs) for scope, logs in tables if not scope)
        # The scopes of the tables, and then of each mini-bucket's message.
        self.scopes = [frozenset(scope) for scope, _ in self.tables]
        self._holding: dict[int, set[int]] = {}
        self._links: dict[int, Counter[int]] = {}
        self._is_ordered = order is not None
        for number in range(len(self.scopes)):
            self._enter(number)
        self.order: list[int] = []
        # By bucket and mini-bucket: positions in `scopes`.
        self.buckets: list[list[list[int]]] = []
        for node in self._fewest_neighbours() if order is None else order:
            if len(self.order) % 256 == 0:
                budget.check()
            self.order.append(node)
            self.buckets.append(self._split(node))
        self.entries = sum(2 << len(scope) for scope in self.scopes[len(self.tables) :])
        self.is_exact = all(len(bucket) == 1 for bucket in self.buckets)
        rounds = 1 if self.is_exact else _ROUNDS
        self.seconds = _SECONDS_PER_ENTRY * self.entries * rounds + 2e-5 * len(self.scopes)

    def _enter(self, number: int) -> None:
        for node in self.scopes[number]:
            self._holding.setdefault(node, set()).add(number)
            if not self._is_ordered:
                self._links.setdefault(node, Counter()).update(self.scopes[number])

    def _leave(self, number: int) -> None:
        for node in self.scopes[number]:
            self._holding[node].remove(number)
            if not self._is_ordered:
                links = self._links[node]
                for other in self.scopes[number]:
                    if links[other] == 1:
                        links.pop(other)
                    else:
                        links[other] -= 1

    def _fewest_neighbours(self) -> Iterator[int]:
        heap = [(len(links), node) for node, links in self._links.items()]
        heapq.heapify(heap)
        while heap:
            degree, node = heapq.heappop(heap)
            if degree and degree == len(self._links[node]):
                around = list(self._links[node])
                yield node
                for other in around:
                    heapq.heappush(heap, (len(self._links[other]), other))

    def _split(self, node: int) -> list[list[int]]:
        parts: list[tuple[set[int], list[int]]] = []
        for number in sorted(self._holding[node], key=lambda n: (-len(self.scopes[n]), n)):
            self._leave(number)
            scope = self.scopes[number]
            # A hub has thousands of parts, so only the latest are tried.
            fitting = [p for p in parts[-32:] if len(p[0] | scope) <= max(self.width, len(p[0]))]
            if not fitting:
                parts.append((set(scope), []))
            variables, members = min(fitting or parts[-1:], key=lambda part: len(scope - part[0]))
            variables |= scope
            members.append(number)
        for variables, _ in parts:
            self.scopes.append(frozenset(variables - {node}))
            self._enter(len(self.scopes) - 1)
        return [members for _, members in parts]


class MiniBuckets:
    """`log_bound` is a proof. `variables` names the rows of what `draw` gives."""

    def __init__(self, partition: Partition, budget: Budget) -> None:
        self.variables, self.is_exact = partition.order, partition.is_exact
        self._constant, self._budget = partition.constant, budget
        self._layout = layout = _lay_out(partition)
        counts = np.diff(layout.bucket_starts)
        halves = layout.starts[-1] // 2
        self._state = kernels.State(
            conditionals=np.zeros(2 * halves),
            messages=np.zeros(halves),
            beliefs=np.zeros(halves),
            outside=np.zeros(halves),
            weights=np.repeat(1 / counts, counts),
            entropies=np.zeros(len(layout.shared)),
        )
        slices = layout.starts[layout.bucket_starts[:-1]] // _ENTRIES_PER_SLICE
        cuts = [0, *(np.flatnonzero(np.diff(slices)) + 1).tolist(), len(counts)]
        self._slices = list(pairwise(cuts))
        self._step = 0.7
        self.batch = int(np.clip(_VALUES_PER_BATCH // (len(layout.shared) + 1) // 64, 1, 32)) * 64
        self.seconds_per_world = 4e-9 * (len(layout.shared) + 1) + 3e-10 * len(layout.scopes)
        self.seconds_to_build = partition.seconds
        self.log_bound = self._forward()

    def _forward(self) -> float:
        total = self._constant
        for first, last in self._slices:
            self._budget.check()
            total += kernels.forward(self._layout, self._state, first, last)
        return total if total == -math.inf else total + _ROUNDING * (1 + abs(total))

    def tighten(self) -> float:
        """One more round of message passing. Returns how far the log bound fell."""
        if self.is_exact or self.log_bound == -math.inf:
            return 0.0
        for first, last in reversed(self._slices):
            self._budget.check()
            kernels.backward(self._layout, self._state, first, last, self._step)
        before, self.log_bound = self.log_bound, self._forward()
        if self.log_bound > before:
            self._step /= 2
        return before - self.log_bound

    def rows(self, nodes: Sequence[int]) -> Array:
        row_of = {node: row for row, node in enumerate(self.variables)}
        return np.array([row_of[node] for node in nodes], np.int64)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Worlds as columns of 0 and 1, and the logs of their weights over the bound."""
        values, logs = np.empty((len(self.variables), count), np.uint8), np.zeros(count)
        state = random_state(rng)
        kernels.draw(self._layout, self._state.conditionals, state, values, logs)
        return values, np.minimum(logs, 0)


def _lay_out(partition: Partition) -> kernels.Layout:
    tables, rank = partition.tables, {node: i for i, node in enumerate(partition.order)}
    scopes = [sorted([rank[node] for node in scope]) for scope in partition.scopes]
    # The first variable to be eliminated is an index's lowest bit, and so the last axis.
    flat = [
        logs.transpose(sorted(range(len(scope)), key=lambda axis: -rank[scope[axis]])).ravel()
        for scope, logs in tables
    ]
    rests, masks, shared = scopes[len(tables) :], [], list[int]()
    for position, bucket in enumerate(partition.buckets):
        own = rests[len(shared) : len(shared) + len(bucket)]
        common = set(own[0]).intersection(*own[1:])
        for rest, members in zip(own, bucket, strict=True):
            bits = {node: 1 << bit for bit, node in enumerate([position, *rest])}
            masks += [sum([bits[node] for node in scopes[member]]) for member in members]
            shared.append(1 + sum([bits[node] for node in common]))
    members_of = list(chain.from_iterable(partition.buckets))
    lengths = np.fromiter(map(len, rests), np.int64)
    return kernels.Layout(
        bucket_starts=starts_of(np.fromiter(map(len, partition.buckets), np.int64)),
        starts=starts_of(2 << lengths),
        scope_starts=starts_of(lengths),
        scopes=np.fromiter(chain.from_iterable(rests), np.int64),
        shared=np.array(shared, np.int64),
        input_starts=starts_of(np.fromiter(map(len, members_of), np.int64)),
        inputs=np.fromiter(chain.from_iterable(members_of), np.int64) - len(tables),
        masks=np.array(masks, np.int64),
        table_starts=starts_of(np.fromiter(map(len, flat), np.int64))[:-1].copy(),
        tables=np.concatenate([np.zeros(0), *flat]),
    )
