"""Approximations for rules that have no circuit. Both sum each rule exactly, one at a time.

Beliefs are log odds, as in `sums`, and a categorical group's are as in `categorical`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from lbmsolve.learn.layer.categorical import is_one_of, log_scale, one_of
from lbmsolve.learn.layer.compiled import CompiledRules, compile_rules
from lbmsolve.learn.layer.sums import sums
from lbmsolve.logic.expression import Expression, literals_of, odd_of, substituted
from lbmsolve.logic.factors import factor, hard_factors, soft_factors
from lbmsolve.logic.knowledge import KnowledgeBase
from lbmsolve.support.errors import TooHardError

_ROUNDS, _DAMPING, _SETTLED = 50, 0.5, 1e-4
# Rules that overlap repeat each other. At full strength, messages drive Sudoku's beliefs to
# contradictory extremes, so each counts for this much (Wiegerinck and Heskes's fractional form).
_SHARE = 0.7
_LARGEST_MESSAGE, _LARGEST_BELIEF = 30.0, 100.0
# In a wider rule, a chance of 0 could be an underflow.
_WIDEST_FORCING = 1000
# One rule's circuit has nothing to fall back on, so it may take this many times the usual work.
_PATIENCE = 10
# Stands in for an infinite log odds in a sum, whose gradient would be NaN.
_HUGE = 1e30

# An expression, then any that are given to hold beside it; and its weight, infinite if hard.
_Rule = tuple[list[Expression], float]


class _Alike(NamedTuple):
    """Rules of one shape. The circuit's last variable says that the rule holds."""

    circuit: CompiledRules
    columns: Tensor  # by rule and slot
    signs: Tensor
    weights: Tensor  # infinite for a hard rule
    share: float = _SHARE

    def sums(self, odds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`odds` are of the literals, by case, rule and slot."""
        holding = self.weights[:, None].expand(len(odds), -1, 1)
        true, false, logs = sums(self.circuit, torch.cat([odds, holding], 2).flatten(0, 1))
        logs = logs.view(odds.shape[:2]) - logsigmoid(self.weights)
        return true[:, :-1].reshape(odds.shape), false[:, :-1].reshape(odds.shape), logs


class IndependentRules:
    """The sum of the rules' log probabilities, each taken alone."""

    def __init__(self, rules: KnowledgeBase, groups: Sequence[Sequence[int]]) -> None:
        group_of = {column + 1: n for n, group in enumerate(groups) for column in group}
        # The members of a group that a rule leaves out are summed into one further column.
        count, rests, listed = rules.variable_count, dict[tuple[int, ...], int](), []
        for (expression,), weight in _rules_beside(rules, groups):
            members = defaultdict(list)
            for variable in dict.fromkeys(map(abs, literals_of(expression))):
                if variable in group_of:
                    members[group_of[variable]].append(variable)
            given = []
            for group, named in members.items():
                rest = tuple(sorted(set(groups[group]) - {variable - 1 for variable in named}))
                given.append(one_of([*named, rests.setdefault(rest, count + len(rests) + 1)]))
            listed.append(([expression, *given], weight))
        self._kinds = _kinds_of(rules, listed)
        self._rests = np.full((len(rests), max([1, *map(len, rests)])), count)
        for row, rest in zip(self._rests, rests, strict=True):
            row[: len(rest)] = rest
        self._is_grouped = np.array([n in group_of for n in range(1, count + 1)] + [1] * len(rests))

    def log_probability(self, odds: Tensor) -> Tensor:
        members = pad(odds, (0, 1), value=-np.inf).clamp(-_HUGE, _HUGE)[:, self._rests]
        rests = members.logsumexp(2)
        rests = torch.where(rests.abs() < _HUGE / 2, rests, rests.detach() * np.inf)
        odds, total = torch.cat([odds, rests], 1), odds[:, :0].sum(1)
        scales = log_scale(odds[..., None]) * torch.from_numpy(self._is_grouped)
        for kind in self._kinds:
            total = total + kind.sums(odds[:, kind.columns] * kind.signs)[2].sum(1)
            total = total - scales[:, kind.columns.flatten()].sum(1)
        return total


class BeliefPropagation:
    """Fractional belief propagation between the rules."""

    def __init__(self, rules: KnowledgeBase, groups: Sequence[Sequence[int]]) -> None:
        # A group's rule is part of the beliefs themselves, so it counts in full.
        choices = [([one_of([column + 1 for column in group])], np.inf) for group in groups]
        self._kinds = _kinds_of(rules, _rules_beside(rules, groups))
        self._kinds += [kind._replace(share=1.0) for kind in _kinds_of(rules, choices)]

    def marginals(self, odds: Tensor) -> Tensor:
        messages = [odds.new_zeros(len(odds), *kind.columns.shape) for kind in self._kinds]
        beliefs = odds = self._with_forced(odds)
        # Each row stops when it has settled, so that the others do not affect it.
        moving = torch.ones(len(odds), 1, dtype=torch.bool)
        for _ in range(_ROUNDS):
            earlier, beliefs = beliefs, odds
            for index, kind in enumerate(self._kinds):
                heard = earlier[:, kind.columns] * kind.signs - messages[index]
                step = (1 - _DAMPING) * (_replies(kind, heard) - messages[index])
                messages[index] = messages[index] + step * moving[..., None]
                said = (kind.share * messages[index] * kind.signs).flatten(1)
                beliefs = beliefs.index_add(1, kind.columns.flatten(), said)
            moved = (beliefs.sigmoid() - earlier.sigmoid()).detach().abs()
            if not (moving := (moved >= _SETTLED).any(1, keepdim=True)).any():
                break
        return beliefs.sigmoid()

    def _with_forced(self, odds: Tensor) -> Tensor:
        """What certainties force through single rules is certain too. Messages would blur it."""
        known = odds.detach().masked_fill(odds.isfinite(), 0.0)
        kinds = [
            kind._replace(weights=kind.weights.masked_fill(kind.weights.isfinite(), 0.0))
            for kind in self._kinds
            if kind.columns.shape[1] <= _WIDEST_FORCING
        ]
        while True:
            votes = torch.zeros_like(known)
            for kind in kinds:
                true, false, _ = kind.sums(known[:, kind.columns] * kind.signs)
                said = (true.sign() - false.sign()) * kind.signs
                votes.index_add_(1, kind.columns.flatten(), said.flatten(1))
            if not (fresh := (votes != 0) & (known == 0)).any():
                return torch.where(known == 0, odds, known)
            known[fresh] = votes[fresh] * np.inf


def _rules_beside(rules: KnowledgeBase, groups: Sequence[Sequence[int]]) -> Iterator[_Rule]:
    """All but those that only say that a group has exactly one true column."""
    scopes = {frozenset(column + 1 for column in group) for group in groups}
    for (expression,), costs, scope in hard_factors(rules.groups) + soft_factors(rules.groups):
        if not (scope in scopes and is_one_of(expression)):
            yield [expression], costs[0] / 10**rules.decimals if costs else np.inf


def _kinds_of(rules: KnowledgeBase, listed: Iterable[_Rule]) -> list[_Alike]:
    members = defaultdict(list)
    for expressions, weight in listed:
        shapes, literals = _shapes_of(expressions)
        members[shapes].append((literals, weight))
    kinds = []
    for (shape, *given), alike in members.items():
        rows, weights = map(np.array, zip(*alike, strict=True))
        count = rows.shape[1] + 1
        factors = [factor((each,)) for each in (odd_of([shape, -count]), *given)]
        if (circuit := compile_rules(factors, count, patience=_PATIENCE)) is None:
            raise TooHardError(
                f"the rule over {rules.label(abs(rows[0, 0]))} and {count - 2} other names "
                "is too large for inference; free_energy and project do take it"
            )
        arrays = np.abs(rows).astype(np.int64) - 1, np.sign(rows) * 1.0, weights
        # Tensors made in inference mode could never be trained through.
        with torch.inference_mode(False):
            columns, signs, strengths = map(torch.from_numpy, arrays)
        kinds.append(_Alike(circuit, columns, signs, strengths))
    return kinds


def _replies(kind: _Alike, heard: Tensor) -> Tensor:
    """The log odds that each rule adds to each of its literals."""
    certain = heard.isinf()
    bounded = heard.clamp(-_LARGEST_BELIEF, _LARGEST_BELIEF)
    sharpened = kind._replace(weights=kind.weights / kind.share)
    true, false, _ = sharpened.sums(torch.where(certain, heard, bounded))
    replies = true.clamp_min(1e-100).log() - false.clamp_min(1e-100).log() - bounded
    return replies.clamp(-_LARGEST_MESSAGE, _LARGEST_MESSAGE).masked_fill(certain, 0.0)


def _shapes_of(expressions: list[Expression]) -> tuple[tuple[Expression, ...], list[int]]:
    """The expressions over slots numbered from 1, and the literal that fills each."""
    slots: dict[int, int] = {}
    literals: list[int] = []
    for literal in chain.from_iterable(map(literals_of, expressions)):
        if literal not in slots:
            literals.append(literal)
            slots[literal], slots[-literal] = len(literals), -len(literals)
    return tuple(substituted(each, slots.__getitem__) for each in expressions), literals
