"""A missing cell is unknown, and is summed out."""

import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from lbmsolve import LBMClassifier, load_model, parse_lbm, train
from lbmsolve.learn.chow_liu import Node, draw_unknown, fit_forest

RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize("gaps_in_training", [0, 3, 100])
def test_a_missing_amount_gives_the_share_of_each_class(gaps_in_training, tmp_path):
    rng = np.random.default_rng(0)
    income = rng.uniform(10_000, 100_000, 400)
    table = {"income": income.copy(), "noise": rng.random(400), "y": income > 40_000}
    table["income"][:gaps_in_training] = np.nan
    model, new = train(table, "y"), {"income": [90_000, None, 11_000], "noise": [0.5] * 3}
    high, unknown, low = model.predict(new).probabilities[:, 1]
    assert high > 0.8 and low > 0 and low < 0.35
    assert unknown == pytest.approx(table["y"].mean(), abs=0.06)
    model.save(tmp_path / "m.npz")
    for copy in (load_model(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))):
        assert copy.predict(new).probabilities[1, 1] == unknown


def test_the_other_columns_stand_in_for_missing_ones():
    x, y = load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    known, new = order[:400], order[400:]
    holes = np.where(np.random.default_rng(1).random(x[new].shape) < 0.3, np.nan, x[new])
    fitted = LBMClassifier().fit(x[known], y[known])
    whole, with_holes = (np.mean(fitted.predict(r)[y[new] == 0] == 0) for r in (x[new], holes))
    assert with_holes > max(0.8, whole - 0.07)
    alone = [fitted.predict_proba(row[None])[0] for row in holes[:5]]
    assert fitted.predict_proba(holes)[:5] == pytest.approx(np.array(alone))


def test_a_gap_is_the_mean_of_its_completions_with_definitions_worked_out_for_each():
    a, b = np.array(list(itertools.product([0, 1], repeat=2)) * 10).T
    model = train({"a": a, "b": b, "y": a ^ b}, "y", rules=parse_lbm("odd <-> a ^ b\ny <-> odd"))
    rows = {"a": [0, 1, None], "b": [1, 1, 1]}
    false, true, unknown = model.predict(rows).probabilities
    assert unknown == pytest.approx((false + true) / 2)
    false, true, unknown = train({"a": a, "b": b}, epochs=5).free_energy(rows)
    assert -unknown == pytest.approx(np.logaddexp(-false, -true))


def test_being_missing_can_itself_be_evidence():
    x = np.random.default_rng(0).random(300)
    y = (x > 0.8) | (np.arange(300) % 5 == 0)
    x[::5] = np.nan
    assert train({"x": x, "y": y}, "y").predict({"x": [None, 0.3]}).labels.tolist() == [1, 0]


def test_draws_follow_the_forests_conditional_distribution():
    rng, parents = np.random.default_rng(0), [-1, 0, 1, 1, 0]
    forest = [Node(v, p, 50 * rng.random((3 if v else 1, 3)) ** 3) for v, p in enumerate(parents)]
    worlds = np.array(list(itertools.product(range(3), repeat=5)))
    chances = np.prod(
        [
            n.conditionals()[worlds[:, n.parent] * (n.parent >= 0), worlds[:, n.variable]]
            for n in forest
        ],
        axis=0,
    )
    cases = np.array([[-1, -1, 2, -1, 0], [1, -1, 0, 1, -1], [-1, 2, -1, 0, 1], [-1] * 5])
    for variable, drawn in draw_unknown(forest, cases, 20_000).items():
        for case, own in zip(cases[cases[:, variable] < 0], drawn, strict=True):
            fitting = chances * ((worlds == case) | (case < 0)).all(axis=1)
            wanted = np.bincount(worlds[:, variable], fitting) / fitting.sum()
            assert np.bincount(own, minlength=3) / len(own) == pytest.approx(wanted, abs=0.015)


def test_only_dependent_columns_are_linked():
    states = np.random.default_rng(0).integers(4, size=(500, 4))
    states[:400, 3] = states[:400, 1]
    forest = fit_forest(states, np.full(4, 4), np.zeros(4, bool))
    assert [{node.variable, node.parent} for node in forest if node.parent >= 0] == [{1, 3}]


def test_a_released_model_gives_the_same_results_and_sums_out_new_gaps(tmp_path):
    wanted = json.loads((RELEASED / "loans.predicted.json").read_text())
    load_model(RELEASED / "loans.npz").save(tmp_path / "m.npz")
    row = {"job": "freelance", "years": 3, "owns_home": 0, "guarantor": 0, "arrears": 0}
    rows = {name: [value] * 3 for name, value in (row | {"region": "east"}).items()}
    for model in map(load_model, (RELEASED / "loans.npz", tmp_path / "m.npz")):
        found = model.predict(RELEASED / "loans.csv")
        assert (found.labels.tolist(), found.accuracy) == (
            wanted["predictions"],
            wanted["accuracy"],
        )
        assert found.probabilities == pytest.approx(np.array(wanted["probabilities"]), abs=1e-12)
        low, gap, high = model.predict(rows | {"debt_ratio": [0, None, 1]}).probabilities[:, 1]
        assert high + 0.05 < gap < low - 0.05
