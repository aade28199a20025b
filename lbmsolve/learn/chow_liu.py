"""A Chow-Liu forest: each variable depends on at most one other (Chow and Liu, 1968).

A table of states has a row for each case and a column for each variable, with -1 for unknown.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lbmsolve.support.arrays import Array

# Variables are linked only if they have few states, and only as many as have this many in all.
_MOST_STATES, _MOST_STATES_IN_ALL = 48, 3000
# Each conditional distribution is smoothed towards the marginal one by this many cases.
_SMOOTHING = 0.25
# A state one pool away gets exp(-this) as much of a case as its own does.
_SHARPNESS = 4.0


class Node(NamedTuple):
    """In a forest, parents come before their children."""

    variable: int
    # -1 for a root.
    parent: int
    # The parent's states by its own. A root has one row.
    counts: Array

    def conditionals(self) -> Array:
        marginal = self.counts.sum(axis=0) + 1e-9
        smoothed = self.counts + _SMOOTHING * marginal / marginal.sum()
        return smoothed / smoothed.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def fit_forest(states: Array, sizes: Array, is_ordered: Array) -> list[Node]:
    # Neighbouring states of an ordered variable are pooled, so that each pair has cases enough.
    pools = np.where(is_ordered, np.minimum(sizes, max(3, round(len(states) ** 0.5 / 2))), sizes)
    pooled = np.where(states < 0, -1, states * pools // sizes)
    alone = [
        np.bincount(own[own >= 0], minlength=size)
        for own, size in zip(states.T, sizes, strict=True)
    ]
    # If not all variables can have links, those that vary most get them.
    linkable = np.argsort([counts.max() - counts.sum() for counts in alone], stable=True)
    linkable = linkable[(pools[linkable] > 1) & (pools[linkable] <= _MOST_STATES)]
    linkable = linkable[np.cumsum(pools[linkable]) <= _MOST_STATES_IN_ALL]
    parents = dict.fromkeys(np.setdiff1d(np.arange(len(sizes)), linkable).tolist(), -1)
    if len(linkable):
        parents |= _spanning_forest(linkable, link_gains(pooled[:, linkable], pools[linkable]))

    forest = []
    for variable, parent in parents.items():
        counts = alone[variable][None]
        if parent >= 0:
            pair, counts = states[:, [parent, variable]], np.zeros(sizes[[parent, variable]])
            np.add.at(counts, tuple(pair[pair.min(axis=1) >= 0].T), 1)
            above, own = (_blur(alone[v], pools[v]) for v in (parent, variable))
            counts = above.T @ counts @ own
        forest.append(Node(variable, parent, np.round(counts, 3)))
    return forest


def _blur(counts: Array, pools: int) -> Array:
    """How each state shares its cases with its neighbours, as in a kernel density estimate."""
    if pools == len(counts):
        return np.eye(pools)
    places = np.arange(len(counts)) * pools / len(counts)
    shares = counts * np.exp(-_SHARPNESS * (places[:, None] - places) ** 2)
    return shares / shares.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def _spanning_forest(variables: Array, gains: Array) -> dict[int, int]:
    """Each one's parent, by Prim's algorithm. Where no link gains anything, a new tree starts."""
    parents, best, source = {}, np.zeros(len(variables)), np.full(len(variables), -1)
    for _ in variables:
        joining = int(best.argmax())
        parents[int(variables[joining])], best[joining] = int(source[joining]), -1
        better = (best >= 0) & (gains[joining] > best)
        best[better], source[better] = gains[joining, better], variables[joining]
    return parents


def link_gains(states: Array, sizes: Array) -> Array:
    """For each pair, the log likelihood that a link gains, less what it would gain by chance."""
    starts, owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    one_hot = (states[:, owners] == np.arange(len(owners)) - starts[owners]).astype(np.float32)
    joint = (one_hot.T @ one_hot).astype(float)
    margins = np.add.reduceat(joint, starts, axis=1)
    of_joint, of_margins, of_all = (
        counts * np.log(np.maximum(counts, 1))
        for counts in (joint, margins, np.add.reduceat(margins, starts))
    )
    of_joint = np.add.reduceat(np.add.reduceat(of_joint, starts), starts, axis=1)
    of_margins = np.add.reduceat(of_margins, starts)
    by_chance = np.outer(sizes - 1, sizes - 1) + 2 * math.log(len(sizes)) + 2
    return of_joint - of_margins - of_margins.T + of_all - by_chance  # type: ignore[no-any-return]


def draw_unknown(forest: Sequence[Node], states: Array, count: int) -> dict[int, Array]:
    """For each variable with gaps: `count` joint draws for each case in which it is unknown.

    The draws are stratified and the same for every case, so no case affects another.
    """
    gaps = {int(v): states[:, v] < 0 for v in np.flatnonzero((states < 0).any(axis=0))}
    nodes = [node for node in forest if node.variable in gaps or node.parent in gaps]
    tables = {node.variable: node.conditionals() for node in nodes}
    # How likely the known values below an unknown one are, under each of its states.
    below = {v: np.ones((len(states), tables[v].shape[1]), np.float32) for v in gaps}
    for variable, parent, _ in reversed(nodes):
        if parent in gaps:
            message = tables[variable].T[states[:, variable]]
            if variable in gaps:
                message[gaps[variable]] = below[variable][gaps[variable]] @ tables[variable].T
            message *= below[parent]
            below[parent] = message / message.max(axis=1, keepdims=True)

    drawn: dict[int, Array] = {}
    for variable, parent, _ in (node for node in nodes if node.variable in gaps):
        cases = gaps[variable]
        above = states[cases, parent, None] if parent >= 0 else np.zeros((cases.sum(), 1), int)
        if parent in gaps and (both := gaps[parent][cases]).any():
            above = above.repeat(count, axis=1)
            above[both] = drawn[parent][cases[gaps[parent]]]
        sums = np.cumsum(tables[variable] * below[variable][cases, None], axis=2)
        sums = (sums / sums[..., -1:]).astype(np.float32)
        levels = (np.random.default_rng(variable).permutation(count) + 0.5) / count
        passed = np.take_along_axis(sums, above[..., None], 1) < levels[:, None].astype(np.float32)
        drawn[variable] = passed.sum(axis=2)
    return drawn
