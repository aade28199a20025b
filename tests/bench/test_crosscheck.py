"""The cross-check itself: its peer is right, and it notices a wrong answer."""

from dataclasses import replace

from bench.crosscheck import disagreement, judge, optimum
from bench.mixed_instances import Instance, mixed_instance
from lbmsolve import Status, maxsat
from tests import naive


def test_the_peer_matches_brute_force():
    tried = 0
    for instance in map(mixed_instance, range(600)):
        clauses, weights = zip(*instance.rows, strict=True)
        top = max((abs(each) for clause in clauses for each in clause), default=0)
        if top <= 8:
            costs = (naive.cost(clauses, weights, values) for values in naive.assignments(top))
            best = min((cost for cost in costs if cost is not None), default=None)
            assert optimum(instance, 60) == best
            tried += 1
    assert tried > 30


def test_auto_agrees_on_a_few():
    for seed in range(30):
        instance = mixed_instance(seed)
        kind, fault = judge(instance, optimum(instance, 60), threads=1 + seed % 2, time_limit=1)
        assert kind != "WRONG", (seed, fault)


def test_each_kind_of_wrong_answer_is_noticed():
    instance = Instance("", [([1, 2], None), ([-1], 2), ([-2], 3)])
    found = maxsat([[1, 2], [-1], [-2]], weights=[None, 2, 3])
    assert disagreement(instance, found, 2) is None
    for change in (
        {"status": Status.UNSATISFIABLE},
        {"cost": 1},
        {"lower_bound": 3},
        {"values": ~found.values, "cost": 3},
        {"values": found.values & False, "cost": 0},
    ):
        assert disagreement(instance, replace(found, **change), 2)
