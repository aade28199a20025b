"""The conformance suite, which every engine must pass. It needs no test framework.

`check_engine` runs it all. For one test a check, parametrize over `CHECKS` and call each with a
`Subject`. A failure is an AssertionError, or an `EngineError` if the engine breaks the protocol.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from lbmsolve.engines.protocol import Engine, TakesHints
from lbmsolve.engines.registry import capabilities, load_engine, register_engine
from lbmsolve.formats.sources import load_problem
from lbmsolve.logic.terms import Couplings, Rows, Terms
from lbmsolve.preprocess.simplify import simplify
from lbmsolve.rbm.machine import Machine
from lbmsolve.solve.api import maxcut, maxsat, sat
from lbmsolve.solve.result import Result, Status

__all__ = ["CHECKS", "Subject", "check_engine"]


@dataclass(frozen=True)
class Subject:
    """An engine by name, and how hard to try it."""

    engine: str
    # How many random problems a check draws. They have up to 7 variables.
    rounds: int = 20
    # The budget in which it must reach the optimum of each.
    steps: int = 200_000
    device: str = "cpu"

    def run(self, solve: Callable[..., Result], source: Any, **options: Any) -> Result:
        usual = {"engine": self.engine, "device": self.device, "threads": 1, "steps": self.steps}
        return solve(source, **usual | options)


def check_engine(engine: str | type[Engine], **options: Any) -> None:
    """Run every check on a name, or on a class, which it registers. Options are `Subject`'s."""
    if not isinstance(engine, str):
        register_engine(name := f"tested-{engine.__name__}", engine)
        engine = name
    for check in CHECKS:
        check(Subject(engine, **options))


def _require(holds: bool, fault: str) -> None:
    if not holds:  # Not `assert`, which `python -O` skips.
        raise AssertionError(fault)


def _clause(rng: random.Random, size: int, length: int) -> list[int]:
    return [rng.choice((-1, 1)) * variable for variable in rng.sample(range(1, size + 1), length)]


def _holds(clause: list[int], values: Any) -> bool:
    return any(values[abs(literal) - 1] == (literal > 0) for literal in clause)


def reaches_the_maxsat_optimum(subject: Subject) -> None:
    rng = random.Random(1)
    for _ in range(subject.rounds):
        size, heaviest = rng.randint(3, 7), rng.choice([1, 9, 2**40])
        clauses = [_clause(rng, size, rng.randint(1, 3)) for _ in range(rng.randint(2, 4 * size))]
        weights = [None if rng.random() < 0.15 else rng.randint(1, heaviest) for _ in clauses]
        best = min(
            sum(w or math.inf for c, w in zip(clauses, weights, strict=True) if not _holds(c, x))
            for x in product((False, True), repeat=size)
        )
        if best < math.inf:
            cost = subject.run(maxsat, clauses, weights=weights, target=best).cost
            _require(cost == best, f"cost {cost}, not {best}, on {clauses} with weights {weights}")


def reaches_the_maximum_cut(subject: Subject) -> None:
    rng = random.Random(2)
    for _ in range(subject.rounds):
        pairs = [(u, v) for u in range(1, 7) for v in range(1, u) if v == 1 or rng.random() < 0.6]
        edges = [(u, v, rng.randint(-5, 9)) for u, v in pairs]
        sides = product((False, True), repeat=7)
        best = max(sum(w for u, v, w in edges if x[u] != x[v]) for x in sides)
        cut = subject.run(maxcut, edges, target=best).cut
        _require(cut == best, f"cut {cut}, not {best}, on {edges}")


def satisfies_a_planted_formula(subject: Subject) -> None:
    rng = random.Random(3)
    planted = [rng.random() < 0.5 for _ in range(7)]
    clauses = [c for c in (_clause(rng, 7, 3) for _ in range(25)) if _holds(c, planted)]
    status = subject.run(sat, clauses, threads=2).status
    _require(status == Status.SATISFIABLE, f"no model found for {clauses}")


def reports_only_feasible_improvements(subject: Subject) -> None:
    """On every kind of term. A search that takes hints is given its own best."""
    rng = random.Random(4)
    clauses = [[1, 2, 3], [-1, -4, 5], *(_clause(rng, 7, 2) for _ in range(20))]
    weights = [None, None, *(rng.randint(1, 50) for _ in range(20))]
    terms = Terms(
        load_problem(clauses, weights=weights).encode().clauses,
        Rows.from_lists([([(1, 1), (1, -2), (1, 6), (1, 7)], 2)]),
        Couplings.from_pairs(np.array([_clause(rng, 7, 2) for _ in range(5)]), [3, 1, 4, 1, 5]),
    )
    name = subject.engine if subject.device == "cpu" else capabilities(subject.engine).on_gpu
    simplified = simplify(terms.lowered(capabilities(str(name)).takes))
    assert simplified is not None
    search = load_engine(str(name))(Machine(simplified.terms)).start(np.random.default_rng(0))
    best = math.inf
    for _ in range(subject.rounds):
        progress = search.advance(500, math.inf)
        _require(progress.steps >= 1, "advance took no step")
        if progress.improved is not None:
            cost = simplified.terms.cost(progress.improved)
            _require(cost is not None and cost < best, f"cost {cost} was reported after {best}")
            best = cost or 0
            if isinstance(search, TakesHints):
                search.hint(progress.improved)
        if progress.is_over:
            break
    _require(best < math.inf, "no feasible assignment was found")


def repeats_with_the_same_seed(subject: Subject) -> None:
    rng = random.Random(5)
    clauses = [_clause(rng, 30, 3) for _ in range(300)]
    for threads in (1, 2):
        one, two = (subject.run(maxsat, clauses, steps=90, threads=threads) for _ in range(2))
        _require(one.assignment == two.assignment, "the same seed gave two answers")


def stops_at_the_time_limit(subject: Subject) -> None:
    every_clause = [list(signs) for signs in product((1, -1), (2, -2), (3, -3))]
    result = subject.run(sat, every_clause, steps=None, time_limit=0.2)
    _require(result.status == Status.UNKNOWN, f"{result.status} for an unsatisfiable formula")


CHECKS = (
    reports_only_feasible_improvements,
    reaches_the_maxsat_optimum,
    reaches_the_maximum_cut,
    satisfies_a_planted_formula,
    repeats_with_the_same_seed,
    stops_at_the_time_limit,
)
