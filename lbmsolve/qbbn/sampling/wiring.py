"""A flat network rewired for Markov chains: free causes, certain gates, and likelihoods.

A state is a value for each cause; everything else follows. So a certain gate or a cycle can never
trap a chain in the way that it traps Gibbs sampling over propositions.
"""

from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.gates import NEVER
from lbmsolve.qbbn.sampling.flat import UNOBSERVED, FlatNetwork
from lbmsolve.support.arrays import Array, starts_of

# What a gate is to the chain.
CAUSE, CERTAIN, CYCLIC, SEEN_TRUE, SEEN_FALSE, WEIGHTED = range(6)


class Wiring(NamedTuple):
    """Nodes are the flat network's gates, then a cause for each uncertain rule that needs one."""

    kinds: Array
    # Nodes are updated in order of rank.
    ranks: Array
    rule_starts: Array
    bias: Array
    observed: Array
    # For each rule: its gate, its count of positive literals, and its term in a likelihood.
    heads: Array
    positives: Array
    terms: Array
    # For each node, the rules that use it, as `~rule` where it is negated.
    use_starts: Array
    uses: Array
    causes: Array


def wire(flat: FlatNetwork) -> tuple[Wiring, Array]:
    """Also gives each cause's rule, or -1 for a log-linear proposition, which is its own cause."""
    gates, rule_counts = len(flat.bias), np.diff(flat.rule_starts)
    heads = np.repeat(np.arange(gates), rule_counts)
    lengths = np.diff(flat.body_starts)
    kinds = np.where(flat.cycle_ends > 0, CYCLIC, CERTAIN)
    kinds[heads[(lengths == 0) & (rule_counts[heads] == 1) & (flat.off != NEVER)]] = CAUSE
    kinds[flat.observed == 1], kinds[flat.observed == 0] = SEEN_TRUE, SEEN_FALSE
    kinds[~np.isnan(flat.bias)] = WEIGHTED

    roots = np.flatnonzero(kinds == CAUSE)
    free = np.flatnonzero((kinds == WEIGHTED) & (flat.observed == UNOBSERVED))
    noisy = np.flatnonzero(np.isin(kinds[heads], (CERTAIN, CYCLIC)) & (flat.off != NEVER))
    added = gates + np.arange(len(noisy))
    literals = np.concatenate([flat.literals, added])
    users = np.concatenate([np.repeat(np.arange(len(heads)), lengths), noisy])
    nodes = np.maximum(literals, ~literals)
    ranks = np.where(flat.cycle_ends > 0, flat.cycle_ends - 1, np.arange(gates))
    wiring = Wiring(
        kinds=np.concatenate([kinds, np.full(len(noisy), CAUSE)]).astype(np.int8),
        ranks=ranks,
        rule_starts=flat.rule_starts,
        bias=flat.bias,
        observed=flat.observed,
        heads=heads.astype(np.uint32),
        positives=np.bincount(users[literals >= 0], minlength=len(heads)).astype(np.int32),
        terms=np.where(kinds[heads] == WEIGHTED, flat.on, flat.off),
        use_starts=starts_of(np.bincount(nodes, minlength=gates + len(noisy))),
        uses=np.where(literals >= 0, users, ~users)[np.argsort(nodes, kind="stable")],
        causes=np.concatenate([roots, free, added]),
    )
    return wiring, np.concatenate([flat.rule_starts[roots], np.full(len(free), -1), noisy])


def cause_odds(on: Array, off: Array, cause_rules: Array) -> Array:
    """Each cause's prior log-odds."""
    odds: Array = np.append(on - np.maximum(off, -1e4), 0.0)[cause_rules]
    return np.maximum(odds, -1e4)
