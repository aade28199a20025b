"""Kinds of world that annealing may miss, each as the gate values that define it.

Chains feel no pull towards a long rule until all of it holds. A population that is required to
meet every premise is pulled towards each one separately.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.gates import NEVER, Gate, Gates, Rule, variable
from lbmsolve.qbbn.sampling.flat import UNOBSERVED, FlatNetwork
from lbmsolve.support.arrays import Array

# The runs have weighed a kind of world fairly if more of their states than this are of it.
RARE = 0.02


class Suspect(NamedTuple):
    literals: list[int]
    # The log of how many like it it stands for, where one of several rules had to be picked.
    log_peers: float


def with_rule_gates(flat: FlatNetwork) -> Gates:
    """The flat network's gates, and a further one for each rule that is not all of its gate.

    A rule's `statement` is its place in the flat network, if it still carries that rule's chance.
    """
    literals = flat.literals.tolist()
    bodies = [tuple(literals[a:b]) for a, b in pairwise(flat.body_starts.tolist())]
    rules = list(map(Rule, bodies, flat.on.tolist(), flat.off.tolist(), range(len(bodies))))
    gates: Gates = {}
    helper = len(flat.bias)
    for node, (first, end) in enumerate(pairwise(flat.rule_starts.tolist())):
        bias = None if math.isnan(flat.bias[node]) else float(flat.bias[node])
        observed = None if flat.observed[node] == UNOBSERVED else bool(flat.observed[node])
        is_likelihood = bias is not None or observed is not None
        own = rules[first:end]
        for place, rule in enumerate(own):
            if rule.body if is_likelihood else len(own) > 1:
                gates[helper] = Gate([Rule(rule.body) if is_likelihood else rule])
                own[place] = rule._replace(body=(helper,)) if is_likelihood else Rule((helper,))
                helper += 1
        gates[node] = Gate(own, bias, observed)
    return gates


class Suspects:
    """`values` has a row for each of the runs' states; `priors` is for the gates alone."""

    def __init__(self, gates: Gates, first_helper: int, values: Array, priors: Array) -> None:
        self._gates, self._first_helper = gates, first_helper
        self._values, self._shares = values, values.mean(axis=0).tolist()
        self._priors = priors.tolist()

    def __iter__(self) -> Iterator[Suspect]:
        """The long patterns, longest first, in turns with the absence of what the runs rely on."""
        lengths = self._pattern_lengths()
        hidden = [node for node, gate in self._gates.items() if gate.observed is None]
        rare = [each for node in hidden for each in (node, ~node) if self._share(each) < RARE]
        # A lone rule is tried with the rule that needs it, and one flip needs no help.
        patterns = [
            [each] for each in rare if lengths[each] > 1 and not 0 <= each < self._first_helper
        ]
        patterns.sort(key=lambda pattern: -lengths[pattern[0]])
        absences = [[each] for each in rare if _chance(self._priors, each) > 0.5]
        absences += filter(None, map(self._without_surprises, self._gates.values()))
        absences.sort(key=lambda literals: -min(self._surprise(~each) for each in literals))
        queues = (patterns, absences)
        turns = [(turn, each) for queue in queues for turn, each in enumerate(queue)]
        for _, literals in sorted(turns, key=lambda pair: pair[0]):
            if suspect := self._traced_back(literals):
                yield suspect

    def _share(self, literal: int) -> float:
        return _chance(self._shares, literal)

    def _surprise(self, literal: int) -> float:
        return self._share(literal) / (_chance(self._priors, literal) + 1e-6)

    def _pattern_lengths(self) -> dict[int, float]:
        """Roughly how many things must change for each literal to hold."""
        lengths: dict[int, float] = {}
        for node, gate in self._gates.items():
            costs = [
                sum(lengths.get(each, 1) for each in rule.body) + (rule.off != NEVER)
                for rule in gate.rules
            ]
            escapes = [
                min([lengths.get(~each, 1) for each in rule.body] + [1] * (rule.off != NEVER))
                for rule in gate.rules
                if rule.body or rule.off != NEVER
            ]
            for literal, length in ((node, min(costs, default=0)), (~node, sum(escapes))):
                share = self._share(literal)
                length = length if gate.bias is None else max(sum(costs), sum(escapes), 1)
                lengths[literal] = min(length, 1e9) if share < RARE else 1 - share
        return lengths

    def _without_surprises(self, gate: Gate) -> list[int]:
        """The failure of the few unlikely rules by which the runs always make this gate true."""
        if gate.bias is not None or gate.observed is False or len(gate.rules) < 3:
            return []
        helpers = [rule.body[0] for rule in gate.rules if rule.body]
        surprises = [helper for helper in helpers if self._surprise(helper) > 1 / RARE]
        if len(surprises) > 1 and self._values[:, surprises].any(axis=1).mean() > 1 - RARE:
            return [~helper for helper in surprises]
        return []

    def _traced_back(self, literals: list[int]) -> Suspect | None:
        """What these literals come down to in the gates above. None if that is contradictory."""
        pending, known, log_peers = list(literals), set(literals), 0.0
        needed = []
        for literal in pending:
            if ~literal in known:
                return None
            rules, bias, _ = self._gates[variable(literal)]
            further: Sequence[int] = ()
            is_implied = bias is None and all(rule.off == NEVER for rule in rules)
            if bias is not None or not rules:
                is_implied = False
            elif literal < 0:
                further = [~r.body[0] for r in rules if len(r.body) == 1 and r.off == NEVER]
                is_implied = len(further) == len(rules)
            elif len(rules) == 1:
                further = rules[0].body
            elif not self._share(literal) and all(known.isdisjoint(r.body) for r in rules):
                further = max((rule.body for rule in rules), key=lambda b: self._promise(b, known))
                log_peers += math.log(len(rules))
            else:
                is_implied = False
            needed += [literal] * (not is_implied)
            pending += [each for each in further if each not in known]
            known.update(further)
        return Suspect(needed, log_peers) if needed else None

    def _promise(self, body: tuple[int, ...], known: set[int]) -> float:
        """The log chance of a rule gate, were its premises independent."""
        (rule,) = self._gates[body[0]].rules
        if any(~each in known for each in (*body, *rule.body)):
            return NEVER
        chances = (self._share(each) + 1e-6 for each in rule.body if each not in known)
        return rule.on + sum(map(math.log, chances))


def _chance(chances: list[float], literal: int) -> float:
    return chances[literal] if literal >= 0 else 1 - chances[~literal]


def holds(values: Array, literals: list[int]) -> Array:
    """For each row of gate values, whether all the literals hold."""
    signed = np.array(literals)
    rows: Array = (values[:, np.maximum(signed, ~signed)] == (signed >= 0)).all(axis=1)
    return rows
