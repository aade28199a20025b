"""The translation, against the paper's worked examples and against truth tables."""

import json
import random
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from lbmsolve import InputError, LbmError, UsageError, parse_lbm, save_machine, translate
from lbmsolve.formats.objects import cnf_from_object
from lbmsolve.plots.network import plot_network
from lbmsolve.rbm import translation
from tests import naive
from tests.command import lbmsolve
from tests.formulas import RandomBase, listed, worlds

INSTANCES = Path(__file__).parents[2] / "instances"


def least_energy(machine, values):
    """From the units' weights and biases alone, and minimised over any helpers."""
    units, energies = list(machine.units()), []
    for helpers in product((False, True), repeat=machine.visible_count - len(values)):
        x = [*values, *helpers]
        energy = machine.offset - sum(
            b for b, on in zip(machine.visible_bias, x, strict=True) if on
        )
        for literals, weight, bias, _ in units:
            signs = sum(1 if literal > 0 else -1 for literal in literals if x[abs(literal) - 1])
            energy -= max(0, bias + weight * signs)
        assert machine.energy(x) == energy
        energies.append(energy)
    return min(energies)


def test_table_1():
    machine = translate(INSTANCES / "xor.lbm")
    assert machine.hidden_count == 4
    energies = [least_energy(machine, values) for values in product((0, 1), repeat=3)]
    assert energies == [-0.5, 0, 0, -0.5, 0, -0.5, -0.5, 0]


def test_the_implication_has_three_units_when_folded():
    machine = translate(parse_lbm("(x1 ∧ x2 ∧ ¬x3) → y"), fold=True)
    assert [unit.literals for unit in machine.units()] == [[1, -2], [1, 2, 3], [1, 2, -3, 4]]
    assert (machine.visible_bias, machine.offset) == ([-0.5, 0, 0, 0], -0.5)


def test_the_nixon_diamond_has_the_papers_seven_units():
    n, r, q, p = 1, 2, 3, 4
    assert {
        (*unit.literals,): unit[1:3] for unit in translate(INSTANCES / "nixon.lbm").units()
    } == {
        (n, r): (1000, -1500),
        (-n,): (2000, 1000),
        (n, q): (1000, -1500),
        (r, -p): (10, -5),
        (-r,): (10, 5),
        (q, p): (10, -15),
        (-q,): (10, 5),
    }


def test_the_family_has_one_unit_for_each_optional_variable():
    text = f"{listed('x', 200, ' & ')} & ({listed('y', 10, ' | ')})"
    assert translate(parse_lbm(text)).hidden_count == 10


def test_least_energy_is_the_satisfied_weight():
    rng = random.Random(1)
    for _ in range(200):
        base = RandomBase(rng, 4)
        problem = parse_lbm(base.text)
        epsilon, confidence = Fraction(rng.randint(1, 9), 10), rng.choice([1, 1, 5])
        given = {name: rng.random() < 0.5 for name in problem.names if rng.random() < 0.2}
        machine = translate(
            problem, given=given, epsilon=epsilon, confidence=confidence, fold=rng.random() < 0.5
        )
        conjunctions = [frozenset(unit.literals) for unit in machine.units()]
        assert len(set(conjunctions)) == len(conjunctions)
        for world in worlds(machine.names):
            expected = -epsilon * confidence * base.satisfied_weight(world | given)
            assert least_energy(machine, list(world.values())) == expected, base.text


def test_least_energy_over_helpers_is_the_satisfied_weight(monkeypatch):
    monkeypatch.setattr(translation, "strict_dnf", lambda *_: None)
    rng, tried = random.Random(2), 0
    for _ in range(10_000):
        base = RandomBase(rng, 3, most_formulas=2)
        problem = parse_lbm(base.text)
        machine = translate(problem)
        if 0 < machine.names.count("") <= 4:
            tried += 1
            for world in worlds(problem.names):
                energy = least_energy(machine, list(world.values()))
                assert energy == -Fraction(base.satisfied_weight(world)) / 2, base.text
            if tried == 40:
                break
    assert tried == 40


def test_clauses_translate_too():
    rng = random.Random(3)
    for _ in range(100):
        count, clauses, weights = naive.random_formula(rng, 4)
        machine, hard = translate(cnf_from_object(clauses, weights)), sum(filter(None, weights)) + 1
        values = [rng.random() < 0.5 for _ in range(count)]
        held = [w for row, w in zip(clauses, weights, strict=True) if naive.holds(row, values)]
        assert least_energy(machine, values) == Fraction(
            -sum(hard if w is None else w for w in held), 2
        )


def test_the_export_is_the_same_machine(tmp_path):
    text = '0.1: a -> "b c"\n2: ~a\na ^ "b c" ^ d'
    flags = ["--fold", "--round", "-o", tmp_path / "m.npz", "--json"]
    done = lbmsolve("translate", "-", *flags, stdin=text)
    machine, saved = translate(parse_lbm(text), fold=True), np.load(tmp_path / "m.npz")
    assert json.loads(done.stdout)["hidden_count"] == machine.hidden_count
    assert (saved["names"].tolist(), saved["version"]) == (["a", "b c", "d"], 1)
    matrix = csr_array((saved["data"], saved["indices"], saved["indptr"]), saved["shape"])
    for x in map(np.array, product((0, 1), repeat=3)):
        inputs = matrix @ x + saved["hidden_bias"]
        energy = saved["offset"] - saved["visible_bias"] @ x - inputs.clip(0).sum()
        assert energy == pytest.approx(float(machine.energy(x)))


def test_what_is_exported_is_exact(tmp_path):
    for text, confidence in [("0.1: a & ~b", 10), ("0.375: a & ~b", 1)]:
        machine = translate(parse_lbm(text), confidence=confidence)
        save_machine(machine, tmp_path / "m.npz")
        (unit,), saved = machine.units(), np.load(tmp_path / "m.npz")
        stored = [*saved["data"], *saved["hidden_bias"]]
        assert list(map(Fraction, stored)) == [unit.weight, -unit.weight, unit.bias]


def test_refusals(tmp_path):
    for weight, epsilon in [(2**53 + 1, 0.5), (0.1, 0.5), (1, 0.3)]:
        with pytest.raises(LbmError, match="rounded"):
            save_machine(translate(parse_lbm(f"{weight}: a"), epsilon=epsilon), tmp_path / "m.npz")
    with pytest.raises(InputError, match="visible units are past the limit"):
        translate([[100_000_000]])
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="past the limit"):
        translate([list(range(1, 20_000))])
    for options in ({"epsilon": 1}, {"epsilon": "x"}, {"confidence": 0}, {"given": "a,~a"}):
        with pytest.raises(UsageError):
            translate(parse_lbm("a"), **options)


def test_long_formulas_get_helpers_and_both_kinds_of_picture_are_drawn(tmp_path):
    large = translate(parse_lbm(f"{listed('x', 40, ' ^ ')}\n3: atmost(50, {listed('x', 200)})"))
    assert set(large.names[200:]) == {""}
    for machine in (large, translate(parse_lbm('"$x^$" | b'))):
        plot_network(machine, tmp_path / "m.svg")
        assert "<svg" in (tmp_path / "m.svg").read_text()


@pytest.mark.parametrize(
    ("text", "conjunctions"),
    [('"7" | "1"', ['"7"', '~"7" & "1"']), ("p cnf 2 1\n1 2 0", ["1", "~1 & 2"])],
)
def test_digits_are_quoted_only_where_they_are_a_name(text, conjunctions):
    units = json.loads(lbmsolve("translate", "-", "--json", stdin=text).stdout)["units"]
    assert [unit["conjunction"] for unit in units] == conjunctions
