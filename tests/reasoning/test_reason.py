"""`reason`, by each of its three methods, against sums over truth tables."""

import json
import math
import random
import threading
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from lbmsolve import InputError, LbmError, parse_lbm, reason, translate
from lbmsolve.counting import diagram, exhaustive
from lbmsolve.reasoning import reason as reasoning
from tests.command import lbmsolve
from tests.formulas import RandomBase, listed, worlds
from tests.waiting import TIMEOUT

NIXON = Path(__file__).parents[2] / "instances" / "nixon.lbm"


def posterior(scored, temperature):
    """The best worlds, their cost and the marginals, from (world, cost) pairs."""
    least = min(cost for _, cost in scored)
    weights = [math.exp((least - cost) / temperature) for _, cost in scored]
    marginals = {
        name: sum(w for (world, _), w in zip(scored, weights, strict=True) if world[name])
        / sum(weights)
        for name in scored[0][0]
    }
    return [world for world, cost in scored if cost == least], least, marginals


def allowed(base, names, given):
    agreeing = (world for world in worlds(names) if given.items() <= world.items())
    return [(world, cost) for world in agreeing if (cost := base.cost(world)) is not None]


def test_nixon_has_two_best_worlds_of_cost_10():
    answer = json.loads(lbmsolve("reason", NIXON, "--given", "nixon", "--json").stdout)
    sure = {"nixon": True, "republican": True, "quaker": True}
    assert answer["best"] == [sure | {"pacifist": False}, sure | {"pacifist": True}]
    assert (answer["cost"], answer["exact"], answer["marginals"]["pacifist"]) == (10, True, 0.5)


@pytest.mark.parametrize("method", ["one block", "small blocks", "diagram"])
def test_exact_methods(monkeypatch, method):
    if method == "diagram":
        monkeypatch.setattr(reasoning, "MOST_VARIABLES", 0)
    elif method == "small blocks":
        monkeypatch.setattr(exhaustive, "_BLOCK_BITS", 3)
        monkeypatch.setattr(exhaustive, "_WIDEST_POLYNOMIAL", 3)
    rng = random.Random(1)
    for _ in range(200):
        base = RandomBase(rng, 6)
        problem, temperature = parse_lbm(base.text), rng.choice([0.3, 1, 50])
        given = {name: rng.random() < 0.5 for name in problem.names if rng.random() < 0.15}
        if not (scored := allowed(base, problem.names, given)):
            with pytest.raises(InputError, match="no completion"):
                reason(problem, given)
            continue
        best, cost, marginals = posterior(scored, temperature)
        found = reason(problem, given, temperature=temperature, best=64)
        assert (found.exact, Fraction(found.cost), found.best_count) == (True, cost, len(best))
        assert sorted(found.best, key=str) == sorted(best, key=str), base.text
        assert found.marginals == pytest.approx(marginals, abs=1e-12), base.text


def test_sampling_is_marked_and_close(monkeypatch):
    monkeypatch.setattr(reasoning, "MOST_VARIABLES", 0)
    monkeypatch.setattr(diagram, "_MOST_WORK", 0)
    monkeypatch.setattr("lbmsolve.reasoning.estimate._GOOD_ENOUGH", 0.01)
    rng, tried = random.Random(2), 0
    for _ in range(10_000):
        base = RandomBase(rng, 8, most_formulas=8)
        problem = parse_lbm(base.text)
        if len(problem.names) < 6 or max(weight or 0 for _, weight in base.formulas) > 100:
            continue
        if scored := allowed(base, problem.names, {}):
            tried += 1
            _, cost, marginals = posterior(scored, 1)
            found = reason(problem, threads=1, time_limit=TIMEOUT)
            assert (found.exact, found.optimal, Fraction(found.cost)) == (False, True, cost)
            assert found.marginals == pytest.approx(marginals, abs=0.02), base.text
            if tried == 8:
                break
    assert tried == 8


def test_free_energy_is_the_papers():
    rng = random.Random(3)
    for _ in range(40):
        base = RandomBase(rng, 4)
        problem = parse_lbm(base.text)
        units = list(translate(problem).units())
        if any(unit.weight > 1e6 for unit in units) or not allowed(base, problem.names, {}):
            continue

        def free_energy(world, units=units):
            x = list(world.values())
            inputs = (
                b + w * sum(np.sign(v) for v in row if x[abs(v) - 1]) for row, w, b, _ in units
            )
            return -sum(np.logaddexp(0, 2 * float(each)) for each in inputs)

        scored = [(world, free_energy(world)) for world, _ in allowed(base, problem.names, {})]
        _, least, marginals = posterior(scored, 1)
        found = reason(problem, free_energy=True, confidence=2)
        assert found.marginals == pytest.approx(marginals, abs=1e-9)
        assert free_energy(found.best[0]) == pytest.approx(least)


def test_structure_keeps_large_problems_exact():
    found = reason(parse_lbm(f"{listed('x', 40, ' ^ ')}\natmost(5, {listed('y', 60)})"))
    few = sum(math.comb(60, count) for count in range(6))
    assert (found.exact, found.best_count) == (True, 2**39 * few)
    assert found.marginals["y7"] == pytest.approx(sum(math.comb(59, k) for k in range(5)) / few)


def test_free_energy_tells_large_weights_apart():
    found = reason(parse_lbm(f"{10**18 + 1}: a\n{10**18}: ~a"), free_energy=True)
    assert found.best == [{"a": True}]
    assert found.marginals["a"] == pytest.approx(1 / (1 + math.exp(-5 * 0.5)), abs=1e-12)


def test_any_number_of_best_completions_may_be_asked_for():
    assert len(reason(parse_lbm("a | b"), best=10**30).best) == 3


def test_an_interruption_is_not_blamed_on_the_formulas():
    (stop := threading.Event()).set()
    chain = parse_lbm("".join(f"1: x{i} -> x{i + 1}\n" for i in range(40)))
    with pytest.raises(LbmError, match="interrupted before there was any answer"):
        reason(chain, stop=stop)
