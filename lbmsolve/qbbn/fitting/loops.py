"""The exact likelihood of a loop: the probability that all its members follow from their causes.

The members are eliminated one by one, each replaced in the rules that fired by the bodies that
conclude it. All are founded just if none is left without such a body. Deciding the rules in that
order, and merging equal states, gives a decision diagram that is narrow if the loop is sparse.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby

import numpy as np
from scipy import sparse

from lbmsolve.qbbn.fitting.families import Families
from lbmsolve.qbbn.fitting.tally import Seen, Tally
from lbmsolve.qbbn.gates import NEVER
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.supervisor import Budget

_MAX_NODES, _MAX_WIDTH, _MAX_LINKS = 200_000, 4_000, 2_000
_UNFOUNDED, _FOUNDED = 0, 1

# A member, and the members that a rule for it needs, as a bit mask.
Link = tuple[int, int]
# The rules that have fired, as far as they bear on the members that are left.
State = frozenset[Link]
# The parameters and the known rate of all the causes behind a link.
Rates = tuple[tuple[int, ...], float]


def _tidied(links: Iterable[Link]) -> State:
    """Founded members drop out of bodies and need no other rule."""
    state, founded = frozenset(links), 0
    while (known := sum(1 << head for head, body in state if not body)) != founded:
        founded = known
        state = frozenset((h, 0 if founded >> h & 1 else b & ~founded) for h, b in state)
    return state


def _without(state: State, member: int) -> State | None:
    bit, bodies = 1 << member, [body for head, body in state if head == member]
    links = [(head, body) for head, body in state if head != member and not body & bit]
    for head, body in state:
        if body & bit:
            links += [(head, body ^ bit | other) for other in bodies if not other >> head & 1]
    return _tidied(links) if bodies else None


def _members(link: Link) -> list[int]:
    head, body = link
    members = [head]
    while body:
        members.append(body.bit_length() - 1)
        body ^= 1 << members[-1]
    return members


def _schedule(links: Iterable[Link]) -> list[tuple[Link, list[int]]]:
    """Each link, and the members to eliminate after it. Few are kept half done at a time."""
    touching: dict[int, list[Link]] = defaultdict(list)
    around: dict[int, set[int]] = defaultdict(set)
    for link in links:
        for member in (members := _members(link)):
            touching[member].append(link)
            around[member].update(members)
    steps: dict[Link, list[int]] = {}
    begun: set[int] = set()
    while around:
        member = min(around, key=lambda m: (len(around[m] - begun), len(around[m])))
        for link in sorted(touching[member], key=lambda link: (link[0] != member, link[1])):
            steps.setdefault(link, [])
        steps[next(reversed(steps))].append(member)
        others = around.pop(member) - {member}
        begun |= others
        for other in others:
            around[other].discard(member)
    return list(steps.items())


class Loops:
    """The loops of all worlds, as one diagram whose nodes each decide whether a link fires."""

    def __init__(self, tally: Tally) -> None:
        self.tally, self.size = tally, 0
        self._rows: dict[Rates, int] = {}
        # By depth: each node's number, row of `families`, and children if it fails and fires.
        self._levels: dict[int, list[tuple[int, int, int, int]]] = defaultdict(list)
        self._roots: dict[frozenset[tuple[Link, Rates]], int] = {}
        self._weights: Counter[int] = Counter()
        # For each root: the first world that has the loop, and one of its propositions.
        self._examples: dict[int, tuple[int, int]] = {}

    @property
    def depth(self) -> int:
        return len(self._levels)

    def add(self, seen: Seen, weights: Array, rows: Array, budget: Budget) -> None:
        tally = self.tally
        rules, worlds = np.nonzero(seen.holding & (seen.loops >= 0)[tally.heads])
        heads = tally.heads[rules]
        columns = (seen.loops[heads, worlds], worlds, tally.nodes[heads], rules)
        found = np.stack(columns, axis=1)[np.argsort(columns[0], kind="stable")].tolist()
        for (_, world), group in groupby(found, key=lambda entry: entry[:2]):
            budget.check()
            causes = [entry[2:] for entry in group]
            links = self._links(causes)
            key = frozenset(links.items())
            if key not in self._roots:
                self._roots[key] = self._compile(links, budget)
            root, example = self._roots[key], (int(rows[world]), causes[0][0])
            self._weights[root] += int(weights[world])
            self._examples[root] = min(self._examples.get(root, example), example)

    def _links(self, causes: list[list[int]]) -> dict[Link, Rates]:
        local = {node: i for i, node in enumerate(dict.fromkeys(node for node, _ in causes))}
        links: dict[Link, Rates] = {}
        for node, number in causes:
            rule, parameter = self.tally.rules[number], int(self.tally.parameters[number])
            link = (local[node], sum(1 << local[lit] for lit in rule.body if lit in local))
            unknown, rate = links.get(link, ((), 0.0))
            if parameter >= 0:
                links[link] = ((*unknown, parameter), rate)
            else:
                links[link] = (unknown, rate - rule.off)
        return links

    def _compile(self, links: dict[Link, Rates], budget: Budget) -> int:
        if len(links) > _MAX_LINKS:
            raise TooHardError("a loop is too long")
        root, steps = self._new(), _schedule(links)
        layer: dict[State, int] = {frozenset(): root}
        for depth, (link, leaving) in enumerate(steps):
            budget.check()
            row = self._rows.setdefault(links[link], len(self._rows))
            following: dict[State, int] = {frozenset(): _FOUNDED} if depth == len(steps) - 1 else {}
            for state, node in layer.items():
                children = []
                for after in (
                    None if links[link][1] == math.inf else state,
                    _tidied({*state, link}),
                ):
                    for member in leaving:
                        after = None if after is None else _without(after, member)
                    if after is not None and after not in following:
                        following[after] = self._new()
                    children.append(_UNFOUNDED if after is None else following[after])
                self._levels[depth].append((node, row, children[0], children[1]))
            layer = following
            if len(layer) > _MAX_WIDTH:
                raise TooHardError("a loop is too tangled")
        return root

    def _new(self) -> int:
        self.size += 1
        if self.size > _MAX_NODES:
            raise TooHardError("there are too many loops")
        return _FOUNDED + self.size

    def families(self) -> Families:
        """A row for each kind of link. Call it once all the loops are added."""
        self._arrays = [np.array(self._levels[depth]).T for depth in range(self.depth)]
        design = sparse.lil_array((len(self._rows), len(self.tally.unknowns.index)))
        for row, (unknown, _) in enumerate(self._rows):
            for parameter in unknown:
                design[row, parameter] += 1
        offsets = np.array([rate for _, rate in self._rows], float)
        counts = np.zeros((len(offsets), 2))
        return Families(design.tocsr(), offsets, np.zeros(len(offsets), bool), counts)

    def expect(self, logs: Array) -> tuple[float, Array, tuple[int, int] | None]:
        """Given the rows' log chances: the log likelihood, the rows' expected counts, and the
        world and a proposition of the first loop that nothing could have started.
        """
        below = np.full(self.size + 2, NEVER)
        below[_FOUNDED] = 0.0
        for nodes, rows, *children in reversed(self._arrays):
            below[nodes] = np.logaddexp(*(logs[rows].T + below[np.array(children)]))
        roots, weights = np.array(list(self._weights.items())).T
        if impossible := [self._examples[root] for root in roots[below[roots] == NEVER]]:
            return NEVER, np.zeros_like(logs), min(impossible)
        flow, counts = np.zeros(len(below)), np.zeros_like(logs)
        flow[roots] = weights
        for nodes, rows, *children in self._arrays:
            whole = np.where(below[nodes] == NEVER, 0.0, below[nodes])
            for outcome, child in enumerate(children):
                passed = flow[nodes] * np.exp(logs[rows, outcome] + below[child] - whole)
                np.add.at(flow, child, passed)
                counts[:, outcome] += np.bincount(rows, passed, len(counts))
        return float(below[roots] @ weights), counts, None
