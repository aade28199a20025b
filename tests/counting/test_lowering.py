"""Factors as a weighted CNF and as tables, against each world's own cost."""

import math
import random
from itertools import product

import numpy as np
import pytest

from lbmsolve.counting.cost_tables import cost_tables, log_tables
from lbmsolve.counting.junction import Exact
from lbmsolve.counting.weighted_cnf import weighted_cnf
from lbmsolve.counting.wide import compiler_for
from lbmsolve.logic.expression import all_of, any_of, between, count_true, negation, odd_of
from lbmsolve.logic.factors import factor, soft_costs
from lbmsolve.support.supervisor import Budget

COUNT = 12
VARIABLES = list(range(1, COUNT + 1))
WORLDS = np.array(list(product((False, True), repeat=COUNT)))


def random_gate(rng, depth):
    operands = [
        random_gate(rng, depth - 1) if depth and rng.random() < 0.1 else rng.choice((-v, v))
        for v in rng.sample(VARIABLES, rng.choice((2, 6, 10, 12)))
    ]
    low, high = sorted(rng.choices(range(len(operands) + 1), k=2))
    counted = between(low, high, operands)
    joined = rng.choice((all_of, any_of, odd_of))(operands)
    return rng.choice((counted, negation(counted), joined))


def random_case(seed):
    """Factors, and the cost of each world that they allow."""
    rng = random.Random(seed)
    hard = factor((random_gate(rng, 1),))
    soft = factor((random_gate(rng, 1),), (rng.randint(1, 5), rng.randint(0, 1)))
    by_count = factor(tuple(VARIABLES[1:]), tuple(rng.choices(range(4), k=COUNT)))
    factors = [hard, soft, factor((1,), (2, 0)), *[by_count] * (seed % 3 == 0)]
    holds = count_true(hard.operands, lambda x: WORLDS[:, abs(x) - 1] == (x > 0))
    allowed = WORLDS[np.broadcast_to(holds > 0, len(WORLDS))]
    return factors, allowed, soft_costs(factors, VARIABLES, allowed).astype(int)


def test_a_weighted_cnf_has_one_model_for_each_world_at_its_cost():
    for seed in range(40):
        factors, allowed, costs = random_case(seed)
        cnf = weighted_cnf(factors, VARIABLES)
        compiler = compiler_for(cnf._replace(costs=np.ones_like(cnf.costs)), 1.0)
        compiler.run()
        found = compiler.circuit().worlds(2 * len(WORLDS))
        own = np.where(found, *cnf.costs.astype(int).T).sum(axis=1) + cnf.constant
        pairs = zip(map(bytes, found[:, :COUNT]), own, strict=True)
        assert sorted(pairs) == sorted(zip(map(bytes, allowed), costs, strict=True)), seed


def test_tables_are_narrow_and_keep_the_partition_function():
    for seed in range(60):
        factors, _, costs = random_case(seed)
        tables, constant = cost_tables(
            [*factors, *(factor((v,), (0, 0)) for v in VARIABLES)], COUNT
        )
        assert max(len(scope) for scope, _ in tables) <= 9
        found, _ = Exact(log_tables(tables, 0.5), 60, Budget()).marginals(())
        assert math.exp(found - 0.5 * constant) == pytest.approx(np.exp(-0.5 * costs).sum()), seed
