"""Exact inference on a weighted CNF of any treewidth, by compiling it."""

import math

import numpy as np

from lbmsolve.counting.dnnf import integers
from lbmsolve.counting.dnnf.circuit import Circuit, Marginals
from lbmsolve.counting.dnnf.compiler import Compiler
from lbmsolve.counting.dnnf.passes import Wiring
from lbmsolve.counting.posterior import SAFE_LOG_WEIGHT, NoWorldError, Posterior
from lbmsolve.counting.weighted_cnf import WeightedCnf
from lbmsolve.support.arrays import Array, starts_of


def compiler_for(cnf: WeightedCnf, inverse_temperature: float) -> Compiler:
    logs = cnf.log_weights(inverse_temperature) if cnf.costs.any() else None
    return Compiler(cnf.clauses, log_weights=logs, projection=cnf.projection, defined=cnf.defined)


def posterior(
    cnf: WeightedCnf, circuit: Circuit, inverse_temperature: float, most_best: int
) -> Posterior:
    if circuit.is_empty:
        raise NoWorldError
    least, cheapest = circuit.cheapest(cnf.costs) if cnf.costs.any() else (0, circuit)
    if inverse_temperature * least > SAFE_LOG_WEIGHT:
        found, least = _marginals_beside_least(circuit, cnf.costs, inverse_temperature), 0
    else:
        found = circuit.marginals(cnf.log_weights(inverse_temperature))
    own, count = len(cnf.variables), cheapest.count()
    true, false = found.probabilities[:own].T
    best = cheapest.worlds(min(most_best, count))[:, :own]
    log_total = float(found.log_count) + inverse_temperature * least
    return Posterior(cnf.variables.tolist(), true / (true + false), best, count, log_total)


def _marginals_beside_least(
    circuit: Circuit, costs: Array, inverse_temperature: float
) -> Marginals:
    """Large costs cancel exactly: each dearer branch gets a leaf that weighs just its excess."""
    leaves, starts, slots = circuit.wiring
    totals = np.zeros(leaves + len(starts) // 2, np.int64 if costs.sum() < 2**62 else object)
    totals[:leaves] = costs.ravel()
    is_least = np.zeros(len(starts) - 1, bool)
    # Python's integers take the same code, interpreted.
    least_costs = integers.least_costs
    (least_costs.py_func if totals.dtype == object else least_costs)(  # type: ignore[attr-defined]
        circuit.wiring, totals, is_least
    )
    lengths = np.diff(starts)
    is_dearer = ~is_least & (lengths > 0)
    dearer = np.flatnonzero(is_dearer)
    sums = np.add.reduceat(np.append(totals[slots], 0), starts[:-1])
    excess = (sums[dearer] - totals[leaves + dearer // 2]).astype(float)
    added = 2 * math.ceil(len(dearer) / 2)
    shifted = np.where(slots < leaves, slots, slots + np.uint32(added))
    widened = np.insert(shifted, starts[dearer], leaves + np.arange(len(dearer)))
    logs = np.zeros(leaves + added)
    logs[leaves : leaves + len(dearer)] = -inverse_temperature * excess
    wiring = Wiring(leaves + added, starts_of(lengths + is_dearer), widened)
    return Circuit(wiring).marginals(logs.reshape(-1, 2))
