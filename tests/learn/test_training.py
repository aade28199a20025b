"""Training, rules and extraction, against brute force and planted answers."""

import itertools

import numpy as np
import pytest

from lbmsolve import InputError, LbmError, cross_validate, load_model, parse_lbm, reason, train
from lbmsolve.learn import discriminative
from lbmsolve.learn.features import Encoding, Feature
from lbmsolve.learn.kernels import Examples, Step, descend
from lbmsolve.learn.weights import Weights, log_probabilities
from lbmsolve.logic.names import literal_text


def coins(count, width, seed=0):
    return np.random.default_rng(seed).random((count, width)) < 0.5


def every_row(width):
    return np.array(list(itertools.product([False, True], repeat=width)))


def table(x, y):
    return {f"x{place}": column for place, column in enumerate(x.T)} | {"y": y}


def accuracy(target, rows, width, **options):
    x, new = coins(rows, width), coins(1000, width, seed=1)
    return train(table(x, target(x)), "y", **options).predict(table(new, target(new))).accuracy


def test_probabilities_are_the_machines_with_the_hidden_layer_summed_out():
    x = coins(60, 3)
    model = train(table(x, x.sum(axis=1) % 3), "y", hidden=5, epochs=30)
    matrix, _, links, bias, _ = model.weights
    joint = [
        [
            sum(np.exp(h @ (row @ matrix + links[k]) + bias[k]) for h in every_row(5))
            for k in range(3)
        ]
        for row in x
    ]
    assert model.predict(x).probabilities == pytest.approx(joint / np.sum(joint, 1)[:, None])
    assert model.free_energy(x) == pytest.approx(-np.log(np.sum(joint, 1)))


def test_the_kernel_follows_the_exact_gradient():
    rng, x = np.random.default_rng(0), coins(9, 70)
    targets, encoding = rng.integers(3, size=9), Encoding((Feature(""),) * 70)
    matrix, links = rng.normal(0, 0.2, (70, 40)), rng.normal(size=(3, 40))
    start = Weights(matrix, np.zeros(70), links, rng.normal(size=3), 0)
    bits = np.packbits(np.pad(x, [(0, 0), (0, 58)]), axis=1, bitorder="little").view(np.uint64)
    assert (encoding.unpack(bits) == x).all()
    state = discriminative._state(start, x.mean(axis=0), np.zeros(0))
    examples, still = Examples(bits, targets, np.zeros((1, 3))), Step(9, 0.0, 0.0, 0.0, 0.0, 0.0)
    reported, _ = descend(state, examples, np.arange(9), still, 0)

    def loss(direction):
        moved = discriminative._weights(state._replace(values=state.values + direction), start)
        return -log_probabilities(moved.scores(x))[np.arange(9), targets].mean()

    assert reported / 9 == pytest.approx(loss(0), rel=1e-3)
    for direction in rng.normal(0, 1e-5, (5, len(state.values))):
        slope = (loss(direction) - loss(-direction)) / 2
        assert 10 * state.means @ direction == pytest.approx(slope, rel=0.01)


@pytest.mark.parametrize(
    ("target", "rows", "width"),
    [
        (lambda x: x[:, :3].sum(axis=1) % 2, 2000, 30),
        (lambda x: x[:, :18].reshape(-1, 6, 3).all(axis=2).any(axis=1), 8000, 200),
        (lambda x: x[:, :3] @ [1, 2, 4], 300, 10),
    ],
)
def test_planted_targets_are_found_among_noise(target, rows, width):
    assert accuracy(target, rows, width) > 0.97


@pytest.mark.parametrize(
    ("rules", "target"),
    [
        ("y <-> x0 ^ x1 ^ x2 ^ x3", lambda x: x[:, :4].sum(axis=1) % 2),
        ("y <-> " + " ^ ".join(f"x{n}" for n in range(12)), lambda x: x.sum(axis=1) % 2),
        ("y <-> p ^ q\np <-> x0 & x1\nq <-> r | x2\nr <-> x3 & ~x4", lambda x: (
            (x[:, 0] & x[:, 1]) ^ (x[:, 3] & ~x[:, 4] | x[:, 2])
        )),
        ("bad <-> y ^ exactly(2, x0, x1, x2, x3)\n~bad", lambda x: x[:, :4].sum(axis=1) == 2),
        ('x0 & x1 -> "y=2"\nx0 ^ x1 -> "y=1"\n~x0 & ~x1 -> "Y=0"', lambda x: x[:, :2].sum(axis=1)),
    ],
)  # fmt: skip
def test_a_right_theory_needs_few_rows_and_survives_saving(rules, target, tmp_path):
    x, new = coins(16, 12), coins(500, 12, seed=1)
    model = train(table(x, target(x)), "y", rules=parse_lbm(rules))
    model.save(tmp_path / "m.npz")
    found = load_model(tmp_path / "m.npz").predict(table(new, target(new)))
    assert found.accuracy > 0.98
    assert (found.probabilities == model.predict(new).probabilities).all()


def test_a_theory_that_holds_for_no_row_still_halves_the_error():
    def target(x):
        return x[:, :15].sum(axis=1) > 7

    rules = parse_lbm("y <-> all\nall <-> " + " & ".join(f"x{n}" for n in range(16)))
    assert 1 - accuracy(target, 20, 40, rules=rules) < (1 - accuracy(target, 20, 40)) / 2


@pytest.mark.parametrize(
    "rules",
    ["~y <-> x0 & x1 | x2 & x3", "y <-> x7 & x8 | x9", "y <-> x0 & x1 & x9 | x2", "1000: y"],
)
def test_data_overrules_and_revises_wrong_rules(rules):
    def target(x):
        return x[:, 0] & x[:, 1] | x[:, 2] & x[:, 3]

    assert accuracy(target, 400, 12, rules=parse_lbm(rules)) > 0.98


def test_partial_matches_of_an_irrelevant_rule_are_dropped():
    x, rules = coins(100, 20), parse_lbm("y <-> " + " & ".join(f"x{n}" for n in range(1, 20)))
    assert train(table(x, x[:, 0]), "y", rules=rules, epochs=1).weights.rule_count == 1
    assert train(table(x, x.sum(axis=1) > 10), "y", rules=rules, epochs=1).weights.rule_count == 2


def test_the_heavier_rule_wins_where_no_row_decides():
    rows = {"a": [1, 0] * 3, "b": [0, 1] * 3, "y": [1, 0] * 3}
    for rules, wanted in (("1000: a -> y\n1: b -> ~y", 1), ("1: a -> y\n1000: b -> ~y", 0)):
        model = train(rows, "y", rules=parse_lbm(rules))
        assert model.predict({"a": [1], "b": [1]}).labels.tolist() == [wanted]


def test_rows_that_become_rules_are_remembered_without_being_trained_on():
    x, y = np.unique(coins(40, 30), axis=0), coins(40, 1, seed=1)[:, 0]
    model = train(table(x, y), "y", rules_from_rows=0.5)
    assert model.weights.rule_count >= 20
    assert model.predict(table(x, y)).accuracy >= 0.85


@pytest.mark.parametrize(
    ("rules", "line", "message"),
    [
        ("x0 -> y\nxx1 -> y", 2, "xx1 is no column.*did you mean x1"),
        ("y <-> p", 1, "no 'p <-> ...' defines it"),
        ("p <-> q\nq <-> p & x0\np -> y", None, "circular"),
        ("p <-> ~p | x0\np -> y", 1, "circular"),
        ("p <-> x0\np <-> x1", 2, "defined on line 1"),
        ('x0 -> "y=maybe"', 1, "is no class"),
        ("c -> y", 1, 'write "c=b"'),
        ('"c>3" -> y', 1, "not a number"),
    ],
)
def test_bad_rules_name_their_line(rules, line, message):
    with pytest.raises(InputError, match=message) as caught:
        train(table(every_row(2), [0, 1, 1, 0]) | {"c": list("abab")}, "y", rules=parse_lbm(rules))
    assert line in (None, caught.value.line)


def test_too_many_rule_units_are_refused():
    x = coins(12_000, 20)
    with pytest.raises(LbmError, match="past the limit"):
        train(table(x, x[:, 0]), "y", rules_from_rows=0.9)


def test_a_rule_may_name_a_column_that_is_constant_in_a_fold():
    rows = {"a": [0.5] * 9 + [0.7], "b": [0, 1] * 5, "y": [0, 1] * 5}
    assert cross_validate(rows, "y", 5, rules=parse_lbm('"a>0.6" -> y')).accuracy == 1


def test_held_out_labels_reach_no_training():
    x, folds = np.random.default_rng(0).normal(size=(90, 4)), np.arange(90) % 3
    y = x[:, 0] > 0
    found = cross_validate(table(x, y) | {"f": folds}, "y", "f", trace=True, epochs=20)
    flipped = cross_validate(table(x, y ^ (folds == 0)) | {"f": folds}, "y", "f", epochs=20)
    assert (found.probabilities[folds == 0] == flipped.probabilities[folds == 0]).all()
    assert found.per_fold[0] == pytest.approx(1 - flipped.per_fold[0])
    assert found.curve.held_out_accuracy[-1] == pytest.approx(found.accuracy)


@pytest.mark.parametrize(("width", "seed"), [(3, 0), (3, 1), (3, 2), (5, 0)])
def test_contrastive_divergence_puts_the_models_of_xor_lowest(width, seed):
    rows = every_row(width)
    is_model = rows.sum(axis=1) % 2 == 0
    energies = train(rows[is_model], seed=seed).free_energy(rows)
    assert energies[is_model].max() < energies[~is_model].min() - 1


def test_rules_shape_a_generative_machine():
    rows = every_row(3)
    is_model = rows.sum(axis=1) % 2 == 0
    model = train(rows[is_model], rules=parse_lbm("x0 ^ x1 <-> x2"), hidden=0, epochs=1)
    energies = model.free_energy(rows)
    assert energies[is_model].max() < energies[~is_model].min()


@pytest.mark.parametrize("class_count", [2, 3])
def test_reason_on_extracted_rules_gives_the_reported_fidelity(class_count):
    x = coins(80, 6)
    y = (x[:, 0] & x[:, 1]).astype(int) + (x[:, 2] ^ x[:, 3]) * (class_count - 2)
    rows = table(x, y) | {"two words": np.where(x[:, 4], 'say "a"', "b")}
    model = train(rows, "y", rules=parse_lbm('both <-> x0 & x1\nboth -> ~"y=0"'))
    extracted, predicted = model.extract(rows, 4), model.predict(rows).labels
    rules, agreeing = parse_lbm(extracted.text), 0
    for row, wanted in zip(x, predicted, strict=True):
        values = {f"x{n}": value for n, value in enumerate(row)}
        values |= {"two words=say 'a'": row[4], "two words=b": not row[4]}
        given = [literal_text(name, value) for name, value in values.items() if name in rules.names]
        best = reason(rules, given=",".join(given)).best[0]
        agreeing += best["y"] == wanted if class_count == 2 else best[f"y={wanted}"]
    assert agreeing / len(x) == extracted.fidelity > 0.7
    assert model.extract(rows).fidelity > 0.98
