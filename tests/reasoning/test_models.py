"""`models`, against truth tables."""

import json
import random
import signal
from collections import Counter
from decimal import Decimal
from itertools import product
from pathlib import Path

import pytest
from scipy.stats import chisquare

from lbmsolve import load_problem, models, parse_lbm
from lbmsolve.cli.answer import count_text
from lbmsolve.counting import diagram
from lbmsolve.generate.formulas import family, sudoku
from lbmsolve.logic import factors
from lbmsolve.logic.expression import size_of
from lbmsolve.logic.factors import hard_factors, independent_flips, scope_of
from lbmsolve.logic.knowledge import groups_of
from lbmsolve.reasoning import models as listing
from tests import naive
from tests.command import imports_of, lbmsolve, start
from tests.formulas import RandomBase, listed, worlds
from tests.waiting import TIMEOUT, read_line

XOR = Path(__file__).parents[2] / "instances" / "xor.lbm"


@pytest.mark.parametrize("finder", ["diagram", "prover", "chains"])
def test_lists_every_projected_model_once(monkeypatch, finder):
    if finder == "prover":
        monkeypatch.setattr(diagram, "_MOST_WORK", 0)
    monkeypatch.setattr(listing, "_DRY_SECONDS", 0.02)
    rng = random.Random(1)
    for _ in range(200 if finder == "diagram" else 40):
        base = RandomBase(rng, 6, hard_chance=1, most_formulas=3)
        problem = parse_lbm(base.text)
        shown = [name for name in problem.names if rng.random() < 0.8]
        given = {name: True for name in problem.names if rng.random() < 0.1}
        expected = {
            tuple(world[name] for name in shown)
            for world in worlds(problem.names)
            if base.cost(world) == 0 and given.items() <= world.items()
        }
        if finder == "chains" and not expected:
            continue
        options = {
            "project": shown,
            "given": given,
            "engine": "rbm" if finder == "chains" else "auto",
        }
        found = models(problem, **options)
        assert sorted(map(tuple, found.values.tolist())) == sorted(expected), base.text
        assert (found.count, found.complete) == (len(expected), finder != "chains")
        assert models(problem, count=True, **options).count == len(expected)


def test_counts_clauses_with_repeats_and_tautologies():
    rng = random.Random(2)
    for _ in range(100):
        count, clauses, _ = naive.random_formula(rng)
        holding = (all(naive.holds(row, x) for row in clauses) for x in naive.assignments(count))
        assert models(clauses, count=True).count == sum(holding)


@pytest.mark.parametrize("required", [20, 200])
def test_the_chains_alone_find_the_familys_models(required):
    found = models(parse_lbm(family(required, 10)), engine="rbm", limit=1023, time_limit=TIMEOUT)
    assert (len({*map(bytes, found.values)}), found.complete) == (1023, False)


def test_known_counts():
    assert models(parse_lbm(sudoku("." * 16)), count=True).count == 288
    assert models(parse_lbm(listed("x", 100, " ^ ")), count=True).count == 2**99


def test_a_limit_makes_no_claim():
    found = models(XOR, limit=3)
    assert (len(found.models), found.count, found.complete) == (3, 3, False)
    assert models(XOR, limit=5).complete


@pytest.mark.parametrize("engine", ["auto", "rbm"])
def test_samples_are_uniform(monkeypatch, engine):
    monkeypatch.setattr(listing, "_DRY_SECONDS", 0.1)
    found = models(parse_lbm("a -> b & c & d & e\nf | ~f | g"), sample=7000, engine=engine)
    counts = Counter(map(bytes, found.values))
    assert (len(counts), counts.total()) == (17 * 4, 7000)
    assert chisquare(list(counts.values())).pvalue > 1e-4


@pytest.mark.parametrize("comment", ["c ind 1 0\nc ind 3 0", "c p show 3 1 0"])
def test_projection_lines(comment):
    text = f"{comment}\np cnf 4 2\n1 2 0\n-2 3 0 c ind 2 0\n"
    answer = json.loads(lbmsolve("models", "-", "--json", stdin=text).stdout)
    assert (sorted(answer["models"]), answer["complete"]) == ([[-1, 3], [1, -3], [1, 3]], True)


def test_a_projection_past_the_variables_is_an_error():
    done = lbmsolve("models", "-", stdin="p cnf 2 1\nc ind 1 0\nc ind 9 0\n1 0\n")
    assert (done.returncode, done.stderr[:21]) == (1, "<stdin>:3: variable 9")


def test_streams_and_answers_a_signal(tmp_path):
    (tmp_path / "many.lbm").write_text(listed("x", 80, " | "))
    process = start("models", tmp_path / "many.lbm")
    assert read_line(process.stdout).startswith("v ")
    process.send_signal(signal.SIGTERM)
    *rest, last = process.communicate(timeout=TIMEOUT)[0].splitlines()
    count = 1 + sum(line.startswith("v") for line in rest)
    assert last.removesuffix("s") == f"s at least {count} model"


@pytest.mark.parametrize("command", ["sat", "models", "reason", "translate"])
def test_an_easy_file_never_imports_numba(command):
    threads = ["--threads", "1"] * (command == "sat")
    imports = imports_of(command, XOR, *threads)
    assert ("lark" in imports, "numba.core" in imports) == (True, False)


def test_propagation_does_not_reread_a_long_formula_at_every_step(monkeypatch):
    read = []

    def counting(expression, known, assuming=factors.assuming):
        read.append(size_of(expression))
        return assuming(expression, known)

    monkeypatch.setattr(factors, "assuming", counting)
    chain = "".join(f"x{i} -> x{i + 1}\n" for i in range(1000))
    clause = "".join(f"~x{i} | " for i in range(1000))
    problem = parse_lbm(f"x0\n{chain}{clause}y\ny -> z")
    settled = factors.condition(factors.hard_factors(problem.groups), [])
    assert (settled.known, settled.factors) == (set(range(1, 1004)), [])
    assert sum(read) < 10_000


def test_long_counts_keep_every_digit():
    for count in (0, 1023, 3 << 50_000, 7**20_000 - 1):
        assert count_text(count) == str(Decimal(count))
    assert count_text(10**200_000 + 7) == "1" + "0" * 199_999 + "7"


def test_a_count_that_no_list_could_reach_is_left_to_the_diagram():
    length, ending = 300, {(a, b): 1 for a in (0, 1) for b in (0, 1)}
    for _ in range(length):
        ending = {
            (b, c): ending[0, b] + ending[1, b] * (c or not b) for b in (0, 1) for c in (0, 1)
        }
    rules = parse_lbm("\n".join(f"x{n} & x{n + 1} -> x{n + 2}" for n in range(length)))
    found = models(rules, count=True)
    assert (found.count, found.complete) == (sum(ending.values()), True)
    assert "tempering" not in found.found_by


def test_independent_flips_lead_only_to_models():
    rng, largest = random.Random(5), 0
    for _ in range(60):
        rows = [[rng.choice((-v, v)) for v in rng.sample(range(1, 15), 3)] for _ in range(9)]
        model = {rng.choice((-v, v)) for v in range(1, 15)}
        rows = [row for row in rows if model.intersection(row)]
        factors = hard_factors(groups_of(load_problem(rows)))
        flips = list(independent_flips(factors, model, sorted(scope_of(factors))))
        largest = max(largest, len(flips))
        for signs in product((1, -1), repeat=len(flips)):
            sign = dict(zip(flips, signs, strict=True))
            other = {literal * sign.get(abs(literal), 1) for literal in model}
            assert all(map(other.intersection, rows))
    assert largest >= 4


@pytest.mark.parametrize("engine", ["auto", "rbm"])
def test_a_count_past_any_list_ends_with_a_bound_if_there_is_no_diagram(monkeypatch, engine):
    monkeypatch.setattr(diagram, "_MOST_WORK", 0)
    pairs = [[2 * n + 1, 2 * n + 2] for n in range(400)]
    found = models(pairs, count=True, engine=engine)
    assert (found.complete, found.stopped) == (False, "too many models to list")
    assert 2**25 <= found.count <= 3**400
