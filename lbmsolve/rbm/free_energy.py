"""A written-out machine's free energy, F(x) = -Σ softplus(W·x + b), with nothing folded."""

import math
from fractions import Fraction
from functools import lru_cache

from lbmsolve.logic.factors import Factor, factor
from lbmsolve.rbm.translation import Translation
from lbmsolve.support.arrays import Bools

# As factors, free energies are whole numbers of this unit, so that equal ones compare as equal.
UNIT = 2.0**-48


@lru_cache(maxsize=4096)
def _unit_energy(weight: Fraction, epsilon: Fraction, failing: int) -> Fraction:
    """A hidden unit's term. Its linear part is exact, as floats cannot tell large weights apart."""
    total_input = weight * (epsilon - failing)
    return -max(total_input, Fraction(0)) - Fraction(math.log1p(math.exp(-abs(total_input))))


@lru_cache(maxsize=256)
def _unit_costs(weight: Fraction, epsilon: Fraction, length: int) -> tuple[int, ...]:
    """By the number of its literals that hold, in UNITs above the least."""
    terms = [
        round(_unit_energy(weight, epsilon, failing) / Fraction(UNIT))
        for failing in range(length, -1, -1)
    ]
    return tuple(term - terms[-1] for term in terms)


def free_energy(machine: Translation, visible: Bools) -> float:
    total = machine.offset
    for literals, weight, _, _ in machine.units():
        failing = sum(bool(visible[abs(literal) - 1]) != (literal > 0) for literal in literals)
        total += _unit_energy(weight, machine.epsilon, failing)
    return float(total)


def free_energy_factors(machine: Translation) -> list[Factor]:
    """One factor a hidden unit. Their sum is F(x) / UNIT, up to a constant."""
    return [
        factor(tuple(literals), _unit_costs(weight, machine.epsilon, len(literals)))
        for literals, weight, _, _ in machine.units()
    ]
