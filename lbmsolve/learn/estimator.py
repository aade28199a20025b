"""The classifier as a scikit-learn estimator."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from lbmsolve.learn.data import Data, from_matrix, load_data, number_text, tidy
from lbmsolve.learn.extraction import ExtractedRules
from lbmsolve.learn.labels import MAX_CLASSES, Label
from lbmsolve.learn.options import Options
from lbmsolve.learn.training import Task
from lbmsolve.learn.weights import log_probabilities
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

_MAX_SPARSE_CELLS = 500_000_000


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
        keep_case: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.rules, self.label, self.rules_from_rows = rules, label, rules_from_rows
        self.hidden, self.epochs, self.penalty = hidden, epochs, penalty
        self.keep_case, self.random_state = keep_case, random_state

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
        texts = (
            number_text(float(name)) if isinstance(name, Real) else tidy(str(name))
            for name in self.classes_.tolist()
        )
        settings = self.get_params()
        seed = settings.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        del settings["label"]
        options, label = Options(seed=seed, **settings), Label(column, tuple(texts), keep_case=True)
        self._names = data.names
        self.model_ = Task(data, label, targets, list(range(len(data.names))), options).fit()
        self.loss_curve_ = self.model_.curve.loss
        return self

    def predict_log_proba(self, X: Any) -> Array:
        data, model = self._data(X, reset=False), self.model_
        bits = model.encoding.pack(data)
        return log_probabilities(model.weights.scores_of_bits(model.encoding, bits))

    def predict_proba(self, X: Any) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        chosen = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[chosen]  # type: ignore[no-any-return]

    def extract(self, X: Any, max_conditions: int = 100) -> ExtractedRules:
        """Weighted formulas that imitate the classifier on rows like these."""
        data = self._data(X, reset=False)
        return self.model_.extract(data, max_conditions)

    def _data(self, X: Any, reset: bool) -> Data:
        if not reset:
            check_is_fitted(self, "model_")
        if hasattr(X, "columns") and min(X.shape) > 0:
            # As one array, a frame's numbers would become objects beside its text.
            data = load_data(validate_data(self, X, reset=reset, skip_check_array=True))
            is_named = hasattr(self, "feature_names_in_")
            names = data.names if is_named else [f"x{n}" for n in range(len(data.names))]
        else:
            matrix = validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
            )
            if not isinstance(matrix, np.ndarray):
                if matrix.shape[0] * matrix.shape[1] > _MAX_SPARSE_CELLS:
                    raise UsageError(f"a sparse X may have at most {_MAX_SPARSE_CELLS:,} cells")
                is_small = np.isin(matrix.data, range(255)).all()
                matrix = (matrix.astype(np.uint8) if is_small else matrix).toarray()
            data = from_matrix(matrix)
            names = data.names
        return replace(data, names=names if reset else self._names)
