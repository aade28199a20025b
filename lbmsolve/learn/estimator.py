"""The classifier as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from lbmsolve.learn.data import Data, load_data
from lbmsolve.learn.extraction import ExtractedRules
from lbmsolve.learn.labels import MAX_CLASSES, Label
from lbmsolve.learn.model import USUAL_CONDITIONS
from lbmsolve.learn.options import Options
from lbmsolve.learn.training import Task
from lbmsolve.logic.knowledge import KnowledgeBase
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import MissingExtraError, UsageError
from lbmsolve.support.files import FilePath

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
except ImportError as error:
    raise MissingExtraError("learn") from error


class LBMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A Logical Boltzmann Machine, trained on exact p(y|x) from rows and optional rules.

    In the rules, a data frame's columns have their own names, an array's are x0, x1 and so on,
    and the target is called `label`. The other parameters are those of `lbmsolve.train`.
    After `fit`, `model_` is the `Model`, which can be saved.
    """

    def __init__(
        self,
        rules: FilePath | KnowledgeBase | None = None,
        *,
        label: str = "y",
        rules_from_rows: float = 0.0,
        hidden: int | None = None,
        epochs: int | None = None,
        penalty: float = 1.0,
        use: Sequence[str] = (),
        keep_case: bool = False,
        merge_case: bool = False,
        decimal: str | None = None,
        dates: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.rules, self.label, self.rules_from_rows = rules, label, rules_from_rows
        self.hidden, self.epochs, self.penalty = hidden, epochs, penalty
        self.use, self.keep_case, self.merge_case = use, keep_case, merge_case
        self.decimal, self.dates, self.random_state = decimal, dates, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        y = validate_data(self, y=y)
        data = self._data(X, reset=True)
        check_consistent_length(data.codes, y)
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        if not 2 <= len(self.classes_) <= MAX_CLASSES:
            count = f"{len(self.classes_)} class{'es' * (len(self.classes_) > 1)}"
            raise UsageError(f"y has {count}, and must have from 2 to {MAX_CLASSES:,}")
        column = self.label
        while data.find(column) is not None:
            if self.rules is not None:
                raise UsageError(f"a column is called {column!r}: give the target another label")
            column += "_"
        classes = self.classes_.tolist()
        are_numbers = all(isinstance(name, Real) for name in classes)
        texts = (str(int(name)) if are_numbers else str(name) for name in classes)
        settings = self.get_params()
        seed = settings.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        del settings["label"]
        if not hasattr(X, "columns"):  # Whoever builds a matrix has chosen its columns.
            settings["use"] = data.names
        options = Options(seed=seed, **settings)
        label = Label(column, tuple(texts), True, are_numbers)
        self._names = data.names
        self.model_ = Task(data, label, targets, list(range(len(data.names))), options).fit()
        self.loss_curve_ = self.model_.curve.loss
        for warning in self.model_.warnings:
            warnings.warn(warning, stacklevel=2)
        return self

    def predict_log_proba(self, X: Any) -> Array:
        data, model = self._data(X, reset=False), self.model_
        return model.log_probabilities(model.encoding.pack(data, warnings.warn))

    def predict_proba(self, X: Any) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        chosen = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[chosen]  # type: ignore[no-any-return]

    def extract(self, X: Any, max_conditions: int = USUAL_CONDITIONS) -> ExtractedRules:
        """Weighted formulas that imitate the classifier on rows like these."""
        data = self._data(X, reset=False)
        return self.model_.extract(data, max_conditions)

    def _data(self, X: Any, reset: bool) -> Data:
        if not reset:
            check_is_fitted(self, "model_")
        if hasattr(X, "columns") and min(X.shape) > 0:
            # As one array, a frame's numbers would become objects beside its text.
            frame = validate_data(self, X, reset=reset, skip_check_array=True)
            data = load_data(frame, self.decimal, self.dates)
            is_named = hasattr(self, "feature_names_in_")
            names = data.names if is_named else [f"x{n}" for n in range(len(data.names))]
        else:
            matrix = validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
            )
            data = load_data(matrix, self.decimal, self.dates)
            names = data.names
        return replace(data, names=names if reset else self._names)
