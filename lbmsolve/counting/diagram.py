"""Exact counts, samples and probabilities from a decision diagram (Darwiche's decision-DNNF).

It is built by setting a variable both ways, propagating, splitting what is left into independent
components and remembering each one. That is quick for parity, cardinality and tree-like rules of
any size, and hopeless for much else, so building can be paused and abandoned.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lbmsolve.logic.factors import Factor, components, condition, scope_of
from lbmsolve.support.arrays import Array, Bools

NAME = "decision diagram"
_Component = tuple[Factor, ...]
# The memory held grows with the work.
_MOST_WORK = 20_000_000
_LONG_CHAIN = 64


class _Branch(NamedTuple):
    """These literals hold, the free variables take any values, and so does each child node."""

    literals: list[int]
    free: list[int]
    children: list[int]
    least: int  # the lowest cost of a world in the branch
    ties: int  # how many worlds have it


class _Node(NamedTuple):
    """A choice among branches that share no world."""

    branches: list[_Branch]
    least: int
    ties: int


def _node(branches: list[_Branch]) -> _Node:
    least = min((branch.least for branch in branches), default=0)
    return _Node(branches, least, sum(each.ties for each in branches if each.least == least))


class Diagram:
    """The worlds that satisfy the hard factors. Those that agree on `shown` count as one.

    Children come before their parents in `nodes`, and the root is last. `choose` may name
    the variable on which a component branches.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        shown: Container[int] | None = None,
        choose: Callable[[_Component], int | None] = lambda _: None,
    ) -> None:
        self._factors, self._choose = tuple(factors), choose
        self.variables = sorted(scope_of(factors))
        self._shown = set(self.variables) if shown is None else shown
        self.nodes: list[_Node] = []
        self.is_built = False
        # Variables read while building.
        self.work = 0

    def build(self) -> Iterator[None]:
        """Yields often. It ends with `is_built` false if the diagram grows too large."""
        known: dict[_Component, int] = {}
        # A stack of generators in place of recursion: each yields a component and is sent its node.
        stack = [(self._factors, self._expand(self._factors, [[]]))]
        answer: int | None = None
        while stack and self.work < _MOST_WORK:
            try:
                wanted = stack[-1][1].send(answer)  # type: ignore[arg-type]
            except StopIteration as finished:
                answer = known[stack.pop()[0]] = len(self.nodes)
                self.nodes.append(finished.value)
                continue
            if (answer := known.get(wanted)) is None:
                variable = self._choose(wanted) or self._branching_variable(wanted)
                stack.append((wanted, self._expand(wanted, [[variable], [-variable]])))
                self.work += sum(len(each.scope) for each in wanted)
                yield
        self.is_built = not stack

    def _branching_variable(self, component: _Component) -> int:
        """The most used; among equals the middle one, which halves a chain."""
        uses = Counter(variable for each in component for variable in each.scope)
        candidates = [variable for variable in uses if variable in self._shown] or list(uses)
        most = max(map(uses.__getitem__, candidates))
        equals = sorted(variable for variable in candidates if uses[variable] == most)
        if len(equals) <= _LONG_CHAIN:
            return equals[len(equals) // 2]
        # Branches leave chains whose ends differ a little. Cut at a round number, they share parts.
        middle = equals[len(equals) // 4 : -len(equals) // 4]
        return max(middle, key=lambda variable: ((variable >> 3) & -(variable >> 3), -variable))

    def _expand(
        self, component: _Component, cases: list[list[int]]
    ) -> Generator[_Component, int, _Node]:
        scope, branches = scope_of(component), []
        for literals in cases:
            if (conditioned := condition(component, literals)) is None:
                continue
            known, least, rest = conditioned
            loose = scope - scope_of(rest) - set(map(abs, known))
            free = [variable for variable in loose if variable in self._shown]
            children, ties = [], 1 << len(free)
            for part in sorted(components(rest), key=len):
                children.append((yield part))
                child = self.nodes[children[-1]]
                least, ties = least + child.least, ties * child.ties
                if not ties:
                    break
            else:
                branches.append(_Branch(list(known), free, children, least, ties))
                if literals and abs(literals[0]) not in self._shown:
                    break  # Nothing here is shown, so one witness is enough.
        return _node(branches)

    @property
    def least_cost(self) -> int:
        return self.nodes[-1].least

    @property
    def best_count(self) -> int:
        """The worlds of lowest cost. With no soft factors, that is all the models."""
        return self.nodes[-1].ties

    def best_worlds(self, ranks: Sequence[int]) -> Bools:
        """A row for each rank from 0 to `best_count` - 1, with a column for each of `variables`."""
        column = {variable: place for place, variable in enumerate(self.variables)}
        worlds = np.zeros((len(ranks), len(column)), bool)
        dtype = np.int64 if self.best_count < 2**62 else object
        waiting: defaultdict[int, list[tuple[Array, Array]]] = defaultdict(list)
        waiting[len(self.nodes) - 1].append((np.arange(len(ranks)), np.array(ranks, dtype)))
        queue = [1 - len(self.nodes)]
        while queue:
            number = -heapq.heappop(queue)
            all_rows, all_ranks = map(np.concatenate, zip(*waiting.pop(number), strict=True))
            node = self.nodes[number]
            for branch in (each for each in node.branches if each.least == node.least):
                here = (all_ranks >= 0) & (all_ranks < branch.ties)
                rows, rank, all_ranks = all_rows[here], all_ranks[here], all_ranks - branch.ties
                if len(rows) == 0:
                    continue
                for literal in filter((0).__lt__, branch.literals):
                    worlds[rows, column[literal]] = True
                for variable in branch.free:
                    worlds[rows, column[variable]], rank = rank & 1, rank >> 1
                for child in branch.children:
                    if child not in waiting:
                        heapq.heappush(queue, -child)
                    waiting[child].append((rows, rank % self.nodes[child].ties))
                    rank = rank // self.nodes[child].ties
        return worlds

    def marginals(self, inverse_temperature: float) -> Array:
        """Each variable's probability, where P ∝ exp(-β · cost)."""
        # Logarithms are taken beside each node's least cost, so that large costs cancel exactly.
        log_sums: list[float] = []
        shares: list[list[float]] = []
        for node in self.nodes:
            logs = [
                len(branch.free) * math.log(2)
                + sum(log_sums[child] for child in branch.children)
                - inverse_temperature * (branch.least - node.least)
                for branch in node.branches
            ]
            log_sums.append(float(np.logaddexp.reduce(logs)))
            shares.append([math.exp(log - log_sums[-1]) for log in logs])
        reached = [0.0] * (len(self.nodes) - 1) + [1.0]
        true: defaultdict[int, float] = defaultdict(float)
        for number in reversed(range(len(self.nodes))):
            for branch, share in zip(self.nodes[number].branches, shares[number], strict=True):
                chance = reached[number] * share
                for literal in branch.literals:
                    true[literal] += chance
                for variable in branch.free:
                    true[variable] += chance / 2
                    true[-variable] += chance / 2
                for child in branch.children:
                    reached[child] += chance
        yes, no = (np.array([true[sign * each] for each in self.variables]) for sign in (1, -1))
        chances: Array = yes / (yes + no)
        return chances
