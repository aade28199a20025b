"""The classifier beside scikit-learn's, on one thread: python -m bench.learning DATA [PART...]

DATA holds the tables as NAME.csv.gz, with columns `fold` and `y`, and the two theories.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import lbmsolve
from bench.splice_theory import splice_rules
from lbmsolve.learn.data import load_data
from lbmsolve.learn.extraction import rule_costs
from lbmsolve.learn.warm import warm

# The paper's sets that are scored by accuracy, with the share of rows that it turns into rules.
PAPER = {"mutagenesis": 0.025, "krk": 0.025}
PAPER |= dict.fromkeys(["alz-amine", "alz-acetyl", "alz-memory", "alz-toxic"], 0.1)
OTHERS = ["uw-cse", "promoters", "splice"]
LEARNERS = {
    "lbmsolve": lbmsolve.LBMClassifier(),
    "logistic": LogisticRegression(),
    "forest": RandomForestClassifier(random_state=0),
    "MLP": MLPClassifier(random_state=0),
}
SEEDS, FEW_ROWS, FEW_DRAWS = 5, 20, 50


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def show_header(*cells):
    print()
    show(*cells)
    print("|---" * len(cells) + "|")


def splits_of(folder, name):
    data = load_data(folder / f"{name}.csv.gz")
    folds, y = (
        data.codes[:, data.place("fold")],
        np.array(data.cells.words)[data.codes[:, data.place("y")]],
    )
    places = [place for place, column in enumerate(data.names) if column not in ("fold", "y")]
    x = data.cells.numbers[0][data.codes[:, places]]
    return [(x[folds != k], y[folds != k], x[folds == k], y[folds == k]) for k in np.unique(folds)]


def compare(name, splits, by_area=False):
    """Prints a row, and returns each learner's mean score in percent."""
    means, seconds = {}, dict.fromkeys(LEARNERS, 0.0)
    for title, learner in LEARNERS.items():
        scores = []
        for x, y, test_x, test_y in splits:
            started = time.perf_counter()
            fitted = clone(learner).fit(x, y)
            seconds[title] += (time.perf_counter() - started) / len(splits)
            if by_area:
                chances = fitted.predict_proba(test_x)[:, 1]
                scores.append(average_precision_score(test_y == fitted.classes_[1], chances))
            else:
                scores.append(fitted.score(test_x, test_y))
        means[title] = 100 * np.mean(scores)
    ours, theirs = seconds["lbmsolve"], seconds["MLP"]
    timings = f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"
    show(name + " (PR area)" * by_area, *(f"{mean:.1f}" for mean in means.values()), *timings)
    return list(means.values())


def peers(folder):
    show_header("Table", *LEARNERS, "Our seconds a fit", "MLP's", "Ratio")
    rows = [compare(name, splits_of(folder, name)) for name in PAPER]
    show("Mean of these", *(f"{mean:.1f}" for mean in np.mean(rows, axis=0)), "", "", "")
    for name in OTHERS:
        compare(name, splits_of(folder, name), by_area=name == "uw-cse")


def numeric(_):
    """scikit-learn's own tables, standardised for the peers' sake, in five drawn folds."""
    show_header("Table", *LEARNERS, "Our seconds a fit", "MLP's", "Ratio")
    for name in ("iris", "wine", "breast_cancer", "digits"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        splits = []
        for rows, held_out in StratifiedKFold(shuffle=True, random_state=0).split(x, y):
            scaled = StandardScaler().fit(x[rows]).transform(x)
            splits.append((scaled[rows], y[rows], scaled[held_out], y[held_out]))
        compare(name, splits)


def accuracy(data, seeds=SEEDS, **options):
    runs = (lbmsolve.cross_validate(data, "y", "fold", seed=s, **options) for s in range(seeds))
    return 100 * np.mean([run.accuracy for run in runs])


def with_few_rows(data, rules):
    """Trained on a few rows drawn at random, and tested on all the others."""
    scores = []
    for seed in range(FEW_DRAWS):
        order = np.random.default_rng(seed).permutation(len(data))
        model = lbmsolve.train(data.rows(order[:FEW_ROWS]), "y", rules=rules, ignore=["fold"])
        scores.append(model.predict(data.rows(order[FEW_ROWS:])).accuracy)
    return 100 * np.mean(scores)


def scrambled(theory, data):
    """The same formulas about other columns."""
    columns = [name for name in data.names if name not in ("fold", "y")]
    other = dict(zip(columns, np.random.default_rng(0).permutation(columns), strict=True))
    return re.sub(r'"(.*?)"', lambda found: f'"{other.get(found[1], found[1])}"', theory)


def theories(folder):
    show_header("Table", "No rules", "Its theory", "Wrong classes", "Wrong columns")
    splice = splice_rules((folder / "splice.theory").read_text())
    promoters = (folder / "promoters.lbm").read_text()
    next_class = {"EI": "IE", "IE": "N", "N": "EI"}
    for name, theory, misleading in (
        ("promoters", promoters, promoters.replace("\ny <->", "\n~y <->")),
        ("splice", splice, re.sub(r'"y=(\w+)"', lambda k: f'"y={next_class[k[1]]}"', splice)),
    ):
        data = load_data(folder / f"{name}.csv.gz")
        kinds = [None, *map(lbmsolve.parse_lbm, (theory, misleading, scrambled(theory, data)))]
        show(name, *(f"{accuracy(data, rules=rules):.1f}" for rules in kinds))
        if name == "promoters":
            show(f"{name}, {FEW_ROWS} rows", *(f"{with_few_rows(data, r):.1f}" for r in kinds))


def rows(folder):
    show_header("Table", "Share of rows as rules", "Accuracy")
    for name, share in PAPER.items():
        data = load_data(folder / f"{name}.csv.gz")
        show(name, share, f"{accuracy(data, seeds=1, rules_from_rows=share):.1f}")


def extraction(folder):
    show_header("Table", "Rules", "Fidelity on training rows", "On a fifth held out")
    for name in ("krk", "mutagenesis", "alz-toxic", "promoters", "splice"):
        data = load_data(folder / f"{name}.csv.gz")
        order = np.random.default_rng(0).permutation(len(data))
        held_out, training = map(data.rows, np.split(order, [len(data) // 5]))
        model = lbmsolve.train(training, "y", ignore=["fold"])
        rules = model.extract(training)
        truth = model.encoding.unpack(model.encoding.pack(held_out).bits)
        by_rules = rule_costs(rules.text, model.encoding, model.label, truth).argmin(axis=1)
        agreement = np.mean(by_rules == model.weights.scores(truth).argmax(axis=1))
        show(name, rules.rule_count, f"{100 * rules.fidelity:.1f}", f"{100 * agreement:.1f}")


def large_table(count, seed):
    """1,000 fair coins, and whether any of 20 hidden conjunctions of five of them holds."""
    terms = np.random.default_rng(0).choice(1000, (20, 5), replace=False)
    x = np.random.default_rng([seed, 1]).integers(0, 2, (count, 1000), np.uint8)
    return x, x[:, terms].all(axis=2).any(axis=1).astype(np.uint8)


def scale(_):
    """From a CSV file through the command line. The MLP is handed the matrix."""
    show_header("100,000 rows by 1,000 columns", "Seconds", "Peak MB", "Accuracy on new rows")
    (x, y), (test_x, test_y) = large_table(100_000, 0), large_table(10_000, 1)
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "large.csv"), Path(folder, "large.npz")
        with table.open("wb") as stream:
            stream.write(",".join([*(f"x{n}" for n in range(1000)), "y\n"]).encode())
            for part, labels in zip(np.split(x, 100), np.split(y, 100), strict=True):
                cells = np.full((len(part), 1001, 2), ord(","), np.uint8)
                cells[..., 0], cells[:, -1, 1] = np.c_[part, labels] + ord("0"), ord("\n")
                stream.write(cells.tobytes())
        command = [sys.executable, "-m", "lbmsolve", "learn", table, "--label", "y", "-o", model]
        with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as process:
            seconds = json.load(process.stdout)["seconds"]
            memory = os.wait4(process.pid, 0)[2].ru_maxrss / 1000
        right = np.mean(lbmsolve.load_model(model).predict(test_x).labels == test_y)
    show("`lbmsolve learn`", f"{seconds:.1f}", f"{memory:.0f}", f"{100 * right:.1f}")
    started = time.perf_counter()
    peer = clone(LEARNERS["MLP"]).fit(x.astype(np.float32), y)
    seconds = time.perf_counter() - started
    show("MLP", f"{seconds:.1f}", "", f"{100 * peer.score(test_x, test_y):.1f}")


PARTS = {part.__name__: part for part in (peers, numeric, theories, rows, extraction, scale)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"Default: all of {', '.join(PARTS)}.")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.simplefilter("ignore", ConvergenceWarning)
    warm()
    with threadpool_limits(1):
        for name in arguments.parts or PARTS:
            PARTS[name](arguments.data)


if __name__ == "__main__":
    main()
