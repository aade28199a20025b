"""Literal weights as soft unit clauses, so that the heaviest world is the cheapest."""

import math
from dataclasses import replace

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.literal_weights import log_of, whole_logs
from lbmsolve.logic.problem import Cnf
from lbmsolve.support.arrays import Bools

# Log weights are rounded to this or finer. The logarithm of 10^-9999 then fits in 64 bits.
_UNIT = 2.0**-46


def with_weights_as_costs(cnf: Cnf, inverse_temperature: float) -> tuple[Cnf, float]:
    """The same distribution with no literal weights, and its inverse temperature."""
    clauses, weights, unit = cnf.clauses, cnf.literal_weights, _UNIT
    if clauses.soft_total:
        scale = math.ceil(inverse_temperature / _UNIT)
        clauses = clauses.weighted(clauses.weights.astype(object) * scale, clauses.hard)
        unit = inverse_temperature / scale
    whole_log, costs = whole_logs(unit), dict[int, int | None]()
    for literal, weight in weights.items():
        if not weight:
            costs[-literal] = None
        elif weight > (other := weights[-literal]) > 0:
            costs[literal] = max(0, whole_log(weight) - whole_log(other))
    units = Clauses.from_matrix(np.array(list(costs), np.int32)[:, None]).weighted(
        [cost or 0 for cost in costs.values()], np.array([c is None for c in costs.values()], bool)
    )
    lines = np.append(cnf.lines, np.zeros(len(units), cnf.lines.dtype))
    soft = replace(cnf, clauses=clauses + units, lines=lines, has_weights=True, literal_weights={})
    return soft, unit


def log_weight(cnf: Cnf, world: Bools) -> float:
    weights = cnf.literal_weights.items()
    return math.fsum(log_of(w) for x, w in weights if world[abs(x) - 1] == (x > 0))
