"""The conformance suite: every engine in the table must pass."""

import random

import numpy as np
import pytest

from lbmsolve import Machine, Status, maxsat, sat
from lbmsolve.engines.protocol import ENGINES, load_engine
from lbmsolve.generate.random_sat import random_ksat, with_random_weights
from lbmsolve.logic.simplify import simplify
from tests import naive

pytestmark = pytest.mark.parametrize("engine", ENGINES)

FORMULAS = {"gibbs": 2000, "focused": 2000, "repair": 1000}
ENOUGH_STEPS = 2_000_000


def test_reaches_the_brute_force_optimum(engine):
    rng = random.Random(2)
    for _ in range(FORMULAS.get(engine, 300)):
        count, clauses, weights = naive.random_formula(rng, wide_sums=False)
        best = naive.optimum(count, clauses, weights)
        steps = 500 if best is None else ENOUGH_STEPS
        result = maxsat(
            clauses, weights=weights, engine=engine, threads=1, steps=steps, target=best
        )
        assert result.cost == best, (clauses, weights)
        if best is None:
            assert result.status in (Status.UNKNOWN, Status.UNSATISFIABLE)
        else:
            assert naive.cost(clauses, weights, result.values) == best


def test_reports_only_feasible_improvements(engine):
    soft = with_random_weights(random_ksat(30, 200, 2, seed=1), 50)
    clauses = simplify(random_ksat(30, 60, 3, seed=2, planted=True) + soft).clauses
    search = load_engine(engine)(Machine(clauses)).start(np.random.default_rng(0))
    costs = []
    for _ in range(300):
        progress = search.advance(500, float("inf"))
        assert progress.steps >= 1
        if progress.improved is not None:
            costs.append(clauses.cost(progress.improved))
    assert costs
    assert None not in costs
    assert costs == sorted(set(costs), reverse=True)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_same_seed_and_steps_give_the_same_answer(engine, threads):
    clauses = list(random_ksat(300, 3000, seed=3).rows())
    one, two, other = (
        maxsat(clauses, engine=engine, steps=100_000, threads=threads, seed=seed)
        for seed in (5, 5, 6)
    )
    assert one.assignment == two.assignment != other.assignment
    assert one.stopped == "steps used up"
    assert engine in one.found_by


@pytest.mark.parametrize("length", [2, 3, 5])
def test_satisfies_a_planted_formula(engine, length):
    clauses = list(random_ksat(40, 120, length, seed=4, planted=True).rows())
    result = sat(clauses, engine=engine, threads=2, time_limit=60)
    assert result.status == Status.SATISFIABLE
    assert all(naive.holds(clause, result.values) for clause in clauses)


def test_never_claims_what_it_cannot_prove(engine):
    assert sat(naive.pigeons(3), engine=engine, steps=5000).status == Status.UNKNOWN
    assert maxsat(naive.pigeons(3), engine=engine, steps=5000).status == Status.SATISFIABLE


def test_takes_a_clause_of_100_000_literals(engine):
    clauses = [list(range(1, 100_001)), [-1, -2], [-2, -3]]
    assert sat(clauses, engine=engine, threads=1, time_limit=60).status == Status.SATISFIABLE


def test_stops_at_the_time_limit(engine):
    result = maxsat(naive.pigeons(8), engine=engine, time_limit=0.3)
    assert result.stopped == "time limit reached"
