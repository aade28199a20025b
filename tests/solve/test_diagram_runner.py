"""Exact inference as a second prover."""

import random

import pytest

from lbmsolve import maxsat, parse_lbm
from lbmsolve.solve import diagram_runner
from tests.formulas import listed
from tests.waiting import TIMEOUT


@pytest.fixture(params=["tables", "compiler"], autouse=True)
def only_exact_inference(request, monkeypatch):
    monkeypatch.setattr(diagram_runner, "_HEAD_START", -1e9)
    if request.param == "compiler":
        monkeypatch.setattr(diagram_runner, "_FEW_VARIABLES", 0)


def test_it_proves_the_optimum_under_a_count():
    weights = random.Random(0).choices(range(1, 50), k=24)
    soft = "".join(f"{weight}: x{place}\n" for place, weight in enumerate(weights))
    problem = parse_lbm(f"atmost(9, {listed('x', 24)})\n{soft}")
    found = maxsat(problem, threads=1, time_limit=TIMEOUT)
    assert (found.status, found.cost) == ("OPTIMUM FOUND", sum(sorted(weights)[:-9]))


def test_it_refutes_parities_that_conflict():
    odd = listed("x", 24, " ^ ")
    found = maxsat(parse_lbm(f"{odd}\n~({odd})\n1: x0"), threads=1, time_limit=TIMEOUT)
    assert found.status == "UNSATISFIABLE"
