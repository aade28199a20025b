"""Rows and couplings against truth tables: as clauses, simplified, and in the machine."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from lbmsolve import LbmError, Machine
from lbmsolve.logic.clauses import Clauses, signed_literals
from lbmsolve.logic.terms import Couplings, Rows, Terms
from lbmsolve.preprocess.simplify import simplify
from tests import naive


class Sample:
    """Random terms of every kind, with repeated literals, and their meaning in plain Python."""

    def __init__(self, rng, size=5, largest=None):
        def literal():
            return rng.choice((-1, 1)) * rng.randint(1, size)

        def row():
            top = largest or rng.choice([1, 3, 40, 2**70])
            terms = [(rng.randint(-top, top), literal()) for _ in range(rng.randint(0, 7))]
            return terms, sum(a for a, _ in terms if rng.random() < 0.5) + rng.randint(-1, 1)

        def weights(items, hard_chance):
            top = largest or rng.choice([9, 2**64 - 1])
            return [None if rng.random() < hard_chance else rng.randint(0, top) for _ in items]

        self.size = size
        self.clauses = [
            [literal() for _ in range(rng.randint(1, 3))] for _ in range(rng.randrange(3))
        ]
        self.rows = [row() for _ in range(rng.randrange(3))]
        self.pairs = [[literal(), literal()] for _ in range(rng.randrange(4))]
        parts = weights(self.clauses, 0.5), weights(self.rows, 0.3), weights(self.pairs, 0)
        self.weights = [weight for part in parts for weight in part]
        marked = [
            ([w or 0 for w in part], np.array([w is None for w in part], bool)) for part in parts
        ]
        self.terms = Terms(
            Clauses.from_lists(self.clauses, size).weighted(*marked[0]),
            Rows.from_lists(self.rows).weighted(*marked[1]),
            Couplings.from_pairs(np.array(self.pairs, int), parts[2]),
        )

    def holding(self, x):
        return (
            [naive.holds(clause, x) for clause in self.clauses]
            + [sum(a * naive.holds([one], x) for a, one in row) >= b for row, b in self.rows]
            + [naive.holds([one], x) != naive.holds([other], x) for one, other in self.pairs]
        )

    def cost(self, x):
        failed = [w for w, holds in zip(self.weights, self.holding(x), strict=True) if not holds]
        return None if None in failed else sum(failed)


def assignments(size):
    return (np.array(values, bool) for values in naive.assignments(size))


def test_lowering_keeps_every_cost_and_propagation_sets_the_helpers():
    rng = random.Random(1)
    for _ in range(150):
        sample = Sample(rng)
        for x in assignments(sample.size):
            assert sample.terms.cost(x) == sample.cost(x)
            rest = simplify(
                sample.terms.as_clauses + Clauses.from_matrix(signed_literals(x)[:, None])
            )
            assert (rest and rest.unavoidable_cost) == sample.cost(x)
            assert rest is None or len(rest.terms) == 0


def test_a_row_takes_clauses_in_proportion_to_its_bits():
    rng = random.Random(2)
    factors = [rng.getrandbits(300) for _ in range(20)]
    row = [(factor, number + 1) for number, factor in enumerate(factors)], sum(factors[:10])
    clauses = Terms(rows=Rows.from_lists([row])).as_clauses
    assert len(clauses) < 20 * sum(factor.bit_count() for factor in factors)
    for count in (9, 10):
        units = Clauses.from_matrix(signed_literals(np.arange(20) < count)[:, None])
        assert (simplify(clauses + units) is not None) == (count == 10)


def test_simplifying_keeps_the_kinds_and_the_costs():
    rng, kinds = random.Random(3), set()
    for _ in range(300):
        sample = Sample(rng)
        costs = {sample.cost(x) for x in assignments(sample.size)} - {None}
        if (rest := simplify(sample.terms)) is None:
            assert not costs
            continue
        kinds |= rest.terms.kinds
        found = set()
        for x in assignments(len(rest.kept)):
            cost = rest.terms.cost(x)
            found.add(cost := None if cost is None else cost + rest.unavoidable_cost)
            assert cost == sample.cost(rest.restore(x))
        assert found - {None} == costs
    assert kinds == {"clauses", "rows", "couplings"}


def test_the_least_energy_is_the_satisfied_weight():
    rng = random.Random(4)
    for _ in range(200):
        sample, epsilon = Sample(rng), Fraction(rng.randint(1, 9), 10)
        machine, hard = Machine(sample.terms, epsilon), sum(filter(None, sample.weights)) + 1
        for x in assignments(sample.size):
            held = [w for w, holds in zip(sample.weights, sample.holding(x), strict=True) if holds]
            assert machine.energy(x) == -epsilon * sum(hard if w is None else w for w in held)


def test_free_energy_and_sparse_weights_agree_with_the_energy():
    rng = random.Random(5)
    for _ in range(60):
        machine = Machine(Sample(rng, 4, largest=4).terms, Fraction(1, 4))
        matrix, bias, ceiling, couplings, visible_bias, offset = machine.sparse_weights()
        x = np.array([rng.random() < 0.5 for _ in range(4)])
        inputs = np.minimum(matrix @ x + bias, ceiling)
        visible = x @ (couplings @ x) + visible_bias @ x + offset
        energies = []
        for hidden in assignments(machine.hidden_count):
            energies.append(machine.energy(x, hidden))
            assert -(hidden @ inputs) - visible == pytest.approx(float(energies[-1]))
        assert min(energies) == machine.energy(x)
        partition = sum(math.exp(-0.7 * energy) for energy in energies)
        assert machine.free_energy(x, 0.7) == pytest.approx(-math.log(partition))


def test_a_vast_matrix_is_refused():
    with pytest.raises(LbmError, match="entries"):
        Machine(Clauses.from_lists([range(1, 100_000)])).sparse_weights()
