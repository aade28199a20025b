"""The fast kernels against naive twins, and against the machine's own energy."""

import random

import numpy as np
import pytest

from lbmsolve import Machine
from lbmsolve.engines.fields import build_fields, fit_lanes
from lbmsolve.engines.focused import TUNINGS
from lbmsolve.engines.sweeps import new_chains, score, sweep
from lbmsolve.engines.walk import Walk
from lbmsolve.engines.weighting import Weighting
from lbmsolve.engines.weights import narrow_weights
from lbmsolve.generate.random_sat import random_ksat
from lbmsolve.logic.indexed import index_clauses
from lbmsolve.logic.simplify import simplify
from tests import naive


def tidy_formulas(seed, count, **options):
    rng = random.Random(seed)
    while count:
        tidy = simplify(naive.as_clauses(*naive.random_formula(rng, 9, **options)[1:]))
        if tidy and len(tidy.clauses):
            count -= 1
            yield tidy.clauses


def chain_values(words, count, chain):
    return (words[:count] >> chain & 1).astype(bool)


def flipped(values, variable):
    return values ^ (np.arange(len(values)) == variable)


def test_simplifying_keeps_the_cost_of_every_feasible_assignment():
    rng = random.Random(3)
    for _ in range(500):
        count, clauses, weights = naive.random_formula(rng, 5)
        tidy = simplify(naive.as_clauses(clauses, weights))
        costs = [None]
        for values in naive.assignments(tidy.clauses.variable_count) if tidy else ():
            reduced = tidy.clauses.cost(np.array(values, bool))
            costs.append(naive.cost(clauses, weights, tidy.restore(values)))
            assert costs[-1] == (None if reduced is None else reduced + tidy.unavoidable_cost)
        assert min(set(costs) - {None}, default=None) == naive.optimum(count, clauses, weights)


def test_a_cold_sweep_descends_the_machines_energy():
    rng, widths = np.random.default_rng(0), set()
    for clauses in tidy_formulas(4, 100, hard_chance=0):
        indexed, count = index_clauses(clauses), clauses.variable_count
        weights, lane_type = fit_lanes(indexed, narrow_weights(clauses).astype(float))
        widths.add(lane_type)
        machine, fields = (
            Machine(clauses.weighted(weights)),
            build_fields(indexed, weights, lane_type),
        )
        chains = new_chains(fields, rng)
        chains.words[:count] = rng.integers(2**64, size=count, dtype=np.uint64)
        before = chains.words.copy()
        sweep(fields, chains, np.zeros(1, np.float32), np.uint64(1))
        for chain in (0, 37, 63):
            values = chain_values(before, count, chain)
            for variable in range(count):
                if machine.energy(flipped(values, variable)) <= machine.energy(values):
                    values = flipped(values, variable)
            assert (chain_values(chains.words, count, chain) == values).all()
    assert widths == {np.int8, np.int16, np.int32}


def test_warm_sweeps_sample_the_boltzmann_distribution():
    clauses = naive.as_clauses([[1, 2], [-1, 3, 4], [-2, -3, -4, 1], [-1], [4]], [3, 2, 2, 1, 1])
    indexed, rng = index_clauses(clauses), np.random.default_rng(0)
    fields = build_fields(indexed, *fit_lanes(indexed, clauses.weights.astype(float)))
    chains, total = new_chains(fields, rng), 0
    for _ in range(300):
        chains.words[:4] = rng.integers(2**64, size=4, dtype=np.uint64)
        sweep(fields, chains, np.full(50, 1.5, np.float32), rng.integers(2**64, dtype=np.uint64))
        total += np.bitwise_count(chains.words[:4]).astype(int)
    worlds = np.array(list(naive.assignments(4)))
    odds = np.exp([-clauses.cost(world) / 1.5 for world in worlds])
    assert total / (300 * 64) == pytest.approx(odds @ worlds / odds.sum(), abs=0.02)


@pytest.mark.parametrize("degree", [127, 128, 32767, 32768, 70_000])
def test_a_hub_never_overflows_its_lanes(degree):
    clauses = naive.as_clauses([[1, leaf] for leaf in range(2, degree + 2)], [1] * degree)
    indexed = index_clauses(clauses)
    fields = build_fields(indexed, *fit_lanes(indexed, np.ones(degree)))
    chains = new_chains(fields, np.random.default_rng(0))
    chains.words[:] = 0
    chains.words[0] = 0xFFFF
    sweep(fields, chains, np.zeros(1, np.float32), np.uint64(1))
    assert chains.words[0] == 2**64 - 1


def test_scores_are_each_chains_exact_cost():
    rng = np.random.default_rng(0)
    for clauses in tidy_formulas(5, 100):
        narrow = clauses.weighted(narrow_weights(clauses), clauses.hard)
        words = rng.integers(2**64, size=clauses.variable_count, dtype=np.uint64)
        costs = np.empty(64, np.uint64)
        infeasible = score(index_clauses(narrow), narrow.hard, narrow.weights, words, costs)
        for chain in range(64):
            expected = narrow.cost(chain_values(words, len(words), chain))
            assert (None if infeasible >> chain & 1 else int(costs[chain])) == expected


def test_the_walk_keeps_its_counts_right():
    clauses = random_ksat(30, 200, 3) + random_ksat(30, 200, 6) + random_ksat(30, 30, 2)
    rows, rng = list(clauses.rows()), np.random.default_rng(0)
    walk = Walk(index_clauses(clauses), rng.integers(2, size=30, dtype=np.uint8), rng)
    for _ in range(10):
        walk.advance(997, 1e9)
        state = walk._state
        violated = {i for i, row in enumerate(rows) if not naive.holds(row, state.value)}
        assert set(state.violated[: walk.violated_count]) == violated
        for variable in range(30):
            after = flipped(state.value, variable)
            broken = {i for i, row in enumerate(rows) if not naive.holds(row, after)} - violated
            assert state.breaks[variable] == len(broken)


def test_weighting_keeps_its_gains_right():
    rng = np.random.default_rng(0)
    for clauses in tidy_formulas(6, 100):
        start = rng.integers(2, size=clauses.variable_count, dtype=np.uint8)
        weights = narrow_weights(clauses)
        search = Weighting(index_clauses(clauses), clauses.hard, weights, start, TUNINGS[1], rng)
        search.advance(300, 1e9)
        state = search._state
        now = np.array([naive.holds(row, state.value) for row in clauses.rows()], int)
        for variable in range(clauses.variable_count):
            after = [naive.holds(row, flipped(state.value, variable)) for row in clauses.rows()]
            change = (after - now) * state.clauses["confidence"].astype(float)
            expected = [change[clauses.hard].sum(), change[~clauses.hard].sum()]
            assert list(state.variables["gain"][variable]) == expected
