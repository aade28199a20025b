"""The scikit-learn estimator."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench.splice_theory import splice_rules
from lbmsolve import LBMClassifier, load_model, parse_lbm
from tests.learn.test_commands import LOANS, RULES


@parametrize_with_checks([LBMClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_frame_with_text_and_rules_in_a_search(tmp_path):
    x = pd.read_csv(LOANS)
    y = x.pop("repaid")
    search = GridSearchCV(LBMClassifier(label="repaid"), {"rules": [None, RULES]}, cv=3).fit(x, y)
    assert search.best_params_ == {"rules": RULES}
    search.best_estimator_.model_.save(tmp_path / "m.npz")
    assert (load_model(tmp_path / "m.npz").predict(LOANS).labels == search.predict(x)).all()
    assert search.best_estimator_.extract(x).fidelity > 0.95


def test_rules_name_an_arrays_columns_and_its_classes():
    x = np.array([[0.1, 7], [0.2, 7], [0.8, 7], [0.9, 7]], np.float32)
    rules = parse_lbm('"y=5" <-> "x0<=0.3"')
    fitted = LBMClassifier(rules, hidden=0).fit(x, [5.0, 5.0, 6.0, 6.0])
    assert fitted.predict(np.array([[0.3, 7], [0.7, 7]], np.float32)).tolist() == [5, 6]


def test_the_benchmark_reads_sequence_patterns():
    text = splice_rules("EI :- @-1 'MT', not(a-b).\n\na-b ::- 1 of (@2 'CG').\n")
    assert text.splitlines()[:2] == [
        'EI <-> ("p-1=a" | "p-1=c") & ("p+1=t") & ~a_b',
        'a_b <-> atleast(1, ("p+2=c"), ("p+3=g"))',
    ]
