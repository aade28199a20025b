"""Gates as flat arrays in dependency order, for the compiled samplers."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.gates import Gates, ancestry
from lbmsolve.support.arrays import Array, starts_of

UNOBSERVED = -1
# Forward sampling leaves such a gate as it finds it.
GIVEN = 2


class FlatNetwork(NamedTuple):
    # For each gate. `bias` is NaN for a noisy OR.
    rule_starts: Array
    bias: Array
    observed: Array
    # Where a gate's cycle ends, or 0 if it is on none. A cycle's members are adjacent.
    cycle_ends: Array
    # For each rule.
    body_starts: Array
    on: Array
    off: Array
    literals: Array


def flatten(gates: Gates) -> tuple[FlatNetwork, list[int]]:
    """The flat network, and the proposition behind each of its gates."""
    sequence, cycles = ancestry(gates, gates)
    local = {node: i for i, node in enumerate(sequence)}
    local |= {~node: ~i for node, i in local.items()}
    ordered = [gates[node] for node in sequence]
    rules = [rule for gate in ordered for rule in gate.rules]
    bodies = [rule.body for rule in rules]
    flat = FlatNetwork(
        rule_starts=starts_of(np.array([len(gate.rules) for gate in ordered], np.int64)),
        bias=np.array([gate.bias for gate in ordered], float),
        observed=np.array(
            [UNOBSERVED if g.observed is None else g.observed for g in ordered], np.int8
        ),
        cycle_ends=np.array(
            [local[cycles[n][-1]] + 1 if n in cycles else 0 for n in sequence], np.int64
        ),
        body_starts=starts_of(np.fromiter(map(len, bodies), np.int64)),
        on=np.array([rule.on for rule in rules], float),
        off=np.array([rule.off for rule in rules], float),
        literals=np.fromiter(map(local.__getitem__, chain.from_iterable(bodies)), np.int64),
    )
    return flat, sequence
