"""A written-out machine's free energy, F(x) = -Σ softplus(W·x + b), with nothing folded."""

import numpy as np

from lbmsolve.logic.factors import Factor, factor
from lbmsolve.rbm.translation import Translation
from lbmsolve.support.arrays import Array, Bools

# As factors, free energies are whole numbers of this unit, so that equal ones compare as equal.
UNIT = 2.0**-48


def _unit_energies(machine: Translation, weight: float, length: int) -> Array:
    """A hidden unit's term, by the number of its literals that hold."""
    failing = np.arange(length, -1, -1)
    terms: Array = -np.logaddexp(0, weight * (float(machine.epsilon) - failing))
    return terms


def free_energy(machine: Translation, visible: Bools) -> float:
    total = float(machine.offset)
    for literals, weight, _, _ in machine.units():
        holding = sum(visible[abs(literal) - 1] == (literal > 0) for literal in literals)
        total += _unit_energies(machine, float(weight), len(literals))[holding]
    return float(total)


def free_energy_factors(machine: Translation) -> list[Factor]:
    """One factor a hidden unit. Their sum is F(x) / UNIT, up to a constant."""
    factors = []
    for literals, weight, _, _ in machine.units():
        terms = [
            round(term / UNIT) for term in _unit_energies(machine, float(weight), len(literals))
        ]
        factors.append(factor(tuple(literals), tuple(term - terms[-1] for term in terms)))
    return factors
