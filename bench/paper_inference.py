"""How uniform `models --sample` is, and how quick and accurate `reason` is."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
from scipy.stats import chisquare

from lbmsolve import models, parse_lbm, reason
from lbmsolve.generate.formulas import family, sudoku
from lbmsolve.generate.random_sat import random_ksat

_DRAWS = 20_000


def _names(count: int, separator: str) -> str:
    return separator.join(f"x{number}" for number in range(count))


def _random_clauses(variables: int, clauses: int) -> list[list[int]]:
    return list(random_ksat(variables, clauses, 3, seed=7, planted=True).rows())


def uniformity_rows() -> Iterator[tuple[object, ...]]:
    yield "formula", "models", "chi-square p", "largest error in a marginal", "s"
    problems = {
        "M = 20, N = 10": parse_lbm(family(20, 10)),
        "empty 4×4 Sudoku": parse_lbm(sudoku("." * 16)),
        "3-SAT, 40 variables, ratio 4": _random_clauses(40, 160),
        "3-SAT, 50 variables, ratio 2.5": _random_clauses(50, 125),
        "atmost(20) of 80": parse_lbm(f"atmost(20, {_names(80, ', ')})"),
    }
    for name, problem in problems.items():
        truth = reason(problem, time_limit=300)
        assert truth.exact
        began = time.monotonic()
        drawn = models(problem, sample=_DRAWS, threads=1).values
        seconds, fit = time.monotonic() - began, None
        if 5 * truth.best_count <= _DRAWS:
            counts = list(Counter(map(bytes, drawn)).values())
            fit = float(chisquare(counts + [0] * (truth.best_count - len(counts))).pvalue)
        error = np.abs(drawn.mean(axis=0) - list(truth.marginals.values())).max()
        yield name, float(truth.best_count), fit, float(error), seconds


def _random_rules(variables: int, rules: int) -> str:
    rng = random.Random(1)
    lines = []
    for _ in range(rules):
        a, b, c = (
            rng.choice(("", "~")) + f"x{number}" for number in rng.sample(range(variables), 3)
        )
        formula = rng.choice([f"{a} & {b} -> {c}", f"{a} -> {b}", f"{a} <-> {b} | {c}"])
        lines.append(f"{rng.randint(1, 20) / 10}: {formula}")
    return "\n".join(lines)


def reasoning_rows() -> Iterator[tuple[object, ...]]:
    yield "formulas", "method", "s", "largest error", "largest stated error"
    dense = parse_lbm(_random_rules(25, 100))
    problems = {
        "25 variables, 100 rules": dense,
        "25 variables, 2,000 rules": parse_lbm(_random_rules(25, 2000)),
        "atmost(50) of 200": parse_lbm(f"atmost(50, {_names(200, ', ')})"),
        "a chain of 1,000 rules": parse_lbm(
            "\n".join(f"1.5: x{n} -> x{n + 1}" for n in range(1000))
        ),
        "200 variables, 600 rules": parse_lbm(_random_rules(200, 600)),
    }
    answers = {}
    for name, problem in problems.items():
        began = time.monotonic()
        found = answers[name] = reason(problem, threads=1)
        stated = found.errors and max(found.errors.values())
        yield name, found.method, time.monotonic() - began, None, stated
    with (
        patch("lbmsolve.reasoning.components.MOST_VARIABLES", 0),
        patch("lbmsolve.counting.narrow._MOST_ENTRIES", 0),
        patch("lbmsolve.reasoning.components.ExactInference.by_compiler", return_value=False),
    ):
        began = time.monotonic()
        found = reason(dense, threads=1)
    exact = answers["25 variables, 100 rules"].marginals
    error = max(abs(chance - exact[name]) for name, chance in found.marginals.items())
    seconds, stated = time.monotonic() - began, max(found.errors.values())
    yield "the first, forced to sample", found.method, seconds, error, stated
