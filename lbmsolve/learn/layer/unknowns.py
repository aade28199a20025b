"""Exact conditionals for rules of any size, when all but a few columns are certain."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from lbmsolve.logic.formulas import Group
from lbmsolve.logic.knowledge import KnowledgeBase, truth_of
from lbmsolve.support.arrays import Array, Bools

MOST_UNKNOWNS = 12
_MOST_CELLS = 1 << 24


def enumerated(
    rules: KnowledgeBase, choices: Sequence[Sequence[int]], odds: Tensor
) -> Tensor | None:
    """Each column's probability. None if too many in some row are uncertain.

    Of each list of columns in `choices`, exactly one is true whatever rules fail.
    """
    uncertain = odds.isfinite()
    if uncertain.any(0).sum() <= MOST_UNKNOWNS:
        return _together(rules, choices, odds)
    if (uncertain.sum(1) > MOST_UNKNOWNS).any():
        return None
    patterns, kinds = torch.unique(uncertain, dim=0, return_inverse=True)
    found = torch.empty_like(odds)
    for kind in range(len(patterns)):
        found[kinds == kind] = _together(rules, choices, odds[kinds == kind])
    return found


def _together(rules: KnowledgeBase, choices: Sequence[Sequence[int]], odds: Tensor) -> Tensor:
    unknown = odds.isfinite().any(0).nonzero()[:, 0]
    if len(unknown) == 0:
        return odds.sigmoid()
    settings = (torch.arange(1 << len(unknown))[:, None] >> torch.arange(len(unknown)) & 1).bool()
    groups = [_touching(group, unknown.numpy() + 1) for group in rules.groups]
    groups = [group for group in groups if len(group.lines)]
    widest = max([odds.shape[1], *(len(group.lines) for group in groups)])
    found = []
    for part in torch.split(odds, max(1, _MOST_CELLS // (len(settings) * widest))):
        worlds = (part > 0)[:, None].repeat(1, len(settings), 1)
        worlds[:, :, unknown] = settings
        broken, costs = (
            each.reshape(worlds.shape[:2])
            for each in _failures(groups, worlds.flatten(0, 1).numpy())
        )
        beliefs = part[:, None, unknown]
        logs = logsigmoid(torch.where(settings, beliefs, -beliefs)).sum(2)
        # Certainties stand, and as few hard rules fail as they allow.
        broken[logs.isinf().numpy()] = np.inf
        for columns in choices:
            broken[(worlds[:, :, columns].sum(2) != 1).numpy()] = np.inf
        barred = broken > broken.min(1, keepdims=True)
        # Beside the least cost, so that large weights cancel exactly.
        least = np.where(barred, costs.max(), costs).min(1, keepdims=True)
        extra = np.where(barred, np.inf, (costs - least).astype(np.float64) * 10.0**-rules.decimals)
        chances = (logs - torch.from_numpy(extra)).softmax(1)
        found.append(part.sigmoid().index_copy(1, unknown, chances @ settings.double()))
    return torch.cat(found).clamp_max(1)


def _touching(group: Group, variables: Array) -> Group:
    rows = np.isin(np.abs(group.literals), variables).any(axis=1)
    return group._replace(
        literals=group.literals[rows], lines=group.lines[rows], weights=group.weights[rows]
    )


def _failures(groups: list[Group], worlds: Bools) -> tuple[Array, Array]:
    """For each world, how many hard rules fail, and the weight of the soft ones that do."""
    total = sum(int(group.weights.sum()) for group in groups)
    exact = np.float64 if total < 2**53 else object
    truth, broken, costs = truth_of(worlds), np.zeros(len(worlds)), np.zeros(len(worlds), exact)
    for group in groups:
        if group.hard:
            broken += (~group.holds(truth)).sum(axis=0)
        else:
            costs += group.weights.astype(exact) @ ~group.holds(truth)
    return broken, costs
