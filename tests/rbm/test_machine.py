import math
import random
from fractions import Fraction

import numpy as np
import pytest

from lbmsolve import Machine, UsageError
from tests import naive


def unit_inputs(machine, weights, values):
    """The paper's machine, written out one conjunction at a time."""
    inputs = []
    for clause, weight in zip(machine.clauses.rows(), weights, strict=True):
        for place, literal in enumerate(clause):
            conjunction = [*(-earlier for earlier in clause[:place]), literal]
            bias = machine.epsilon - sum(each > 0 for each in conjunction)
            field = sum((1 if each > 0 else -1) * values[abs(each) - 1] for each in conjunction)
            inputs.append(weight * (field + bias))
    return inputs


def test_minimum_energy_of_the_explicit_machine_is_the_satisfied_weight():
    rng = random.Random(1)
    for _ in range(1000):
        count, clauses, weights = naive.random_formula(rng, 4)
        epsilon = Fraction(rng.randint(1, 9), 10)
        machine = Machine(naive.as_clauses(clauses, weights), epsilon)
        hard_weight = sum(filter(None, weights)) + 1
        values = [rng.random() < 0.5 for _ in range(count)]
        satisfied = sum(
            hard_weight if weight is None else weight
            for clause, weight in zip(clauses, weights, strict=True)
            if naive.holds(clause, values)
        )
        inputs = unit_inputs(machine, [hard_weight if w is None else w for w in weights], values)
        assert -sum(max(0, value) for value in inputs) == -epsilon * satisfied
        assert machine.energy(np.array(values, bool)) == -epsilon * satisfied
        hidden = [rng.random() < 0.5 for _ in inputs]
        energy = -sum(value for value, on in zip(inputs, hidden, strict=True) if on)
        assert machine.energy(np.array(values, bool), np.array(hidden, bool)) == energy


def test_free_energy_sums_out_the_hidden_layer():
    machine = Machine(naive.as_clauses([[1, -2, 3], [-1, 2], [-3]], [2, 1, None]))
    for values in naive.assignments(3):
        partition = sum(
            math.exp(-1.5 * machine.energy(np.array(values), np.array(hidden)))
            for hidden in naive.assignments(machine.hidden_count)
        )
        assert machine.free_energy(np.array(values), 1.5) == pytest.approx(-math.log(partition))


def test_a_long_clause_is_never_written_out():
    machine = Machine(naive.as_clauses([list(range(1, 100_001))], [3]))
    assert machine.energy(np.arange(100_000) > 500) == Fraction(-3, 2)
    assert machine.energy(np.zeros(100_000, bool)) == 0


def test_epsilon_must_be_a_proper_fraction():
    with pytest.raises(UsageError):
        Machine(naive.as_clauses([[1]], [1]), Fraction(1))
