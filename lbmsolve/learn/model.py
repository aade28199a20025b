"""A trained machine, with what it needs to read a table."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lbmsolve.learn.columns import Warn
from lbmsolve.learn.data import TableSource, load_data
from lbmsolve.learn.features import Encoding, Rows
from lbmsolve.learn.imputation import Imputer
from lbmsolve.learn.labels import NO_LABEL, UNKNOWN_CLASS, Label
from lbmsolve.learn.storage import read_model, write_model
from lbmsolve.learn.weights import Weights, log_probabilities
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import UsageError
from lbmsolve.support.files import FilePath

if TYPE_CHECKING:
    from lbmsolve.learn.extraction import ExtractedRules

USUAL_CONDITIONS = 100


class Curve(NamedTuple):
    """A value for each epoch. A list is empty where nothing was measured."""

    loss: list[float]
    accuracy: list[float]
    held_out_loss: list[float]
    held_out_accuracy: list[float]


class Prediction(NamedTuple):
    labels: Array
    probabilities: Array  # rows by classes
    # Over the rows that have a label, if the table has any.
    accuracy: float | None
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier, or with no label a generative machine. The last two fields are not saved.

    `decimal` and `dates` say how a table's numbers and dates are written, if not as in training.
    """

    encoding: Encoding
    label: Label | None
    weights: Weights
    imputer: Imputer
    curve: Curve = field(default_factory=lambda: Curve([], [], [], []), repr=False)
    warnings: list[str] = field(default_factory=list, repr=False)

    def __repr__(self) -> str:
        width, units = self.weights.matrix.shape
        return f"<Model of {self.label and self.label.column}: {width} propositions, {units} units>"

    @property
    def classes(self) -> Array:
        """As they were typed: numbers if that changes none of them, and otherwise text."""
        return self._required_label().values()

    def predict(
        self, table: TableSource, *, decimal: str | None = None, dates: str | None = None
    ) -> Prediction:
        """Columns are matched by name, and others are passed over."""
        label, warnings = self._required_label(), list[str]()
        data = load_data(table, decimal, dates)
        logs = self.log_probabilities(self.encoding.pack(data, warnings.append))
        chosen, accuracy = logs.argmax(axis=1), None
        if data.find(label.column) is not None:
            targets = label.targets(data)
            if (unknown := targets == UNKNOWN_CLASS).any():
                problem = "the model has no class {}, so such rows count as errors"
                warnings.append(str(data.cell_error(label.column, unknown, problem)))
            if (known := targets != NO_LABEL).any():
                accuracy = float(np.mean(chosen[known] == targets[known]))
        return Prediction(self.classes[chosen], np.exp(logs), accuracy, warnings)

    def log_probabilities(self, rows: Rows) -> Array:
        """Rows by classes. Missing cells are summed out."""
        logs = log_probabilities(self._scores(rows.bits))
        for some, bits, places in self.imputer.completions(rows):
            shares = np.bincount(places.ravel()) / places.shape[1]
            weighted = log_probabilities(self._scores(bits)) + np.log(shares)[:, None]
            logs[some] = np.logaddexp.reduceat(weighted, places.min(axis=1))
        return logs

    def free_energy(
        self,
        table: TableSource,
        warn: Warn = lambda _: None,
        *,
        decimal: str | None = None,
        dates: str | None = None,
    ) -> Array:
        """For each row, with missing cells summed out. With no label, lower is likelier."""
        rows = self.encoding.pack(load_data(table, decimal, dates), warn)
        scores = self._scores(rows.bits)
        for some, bits, places in self.imputer.completions(rows):
            scores[some] = np.logaddexp.reduceat(self._scores(bits), places.min(axis=1))
        return -np.logaddexp.reduce(scores, axis=1)  # type: ignore[no-any-return]

    def extract(
        self, table: TableSource, max_conditions: int = USUAL_CONDITIONS
    ) -> "ExtractedRules":
        """Weighted formulas that imitate the machine on rows like the table's."""
        from lbmsolve.learn.extraction import extract_rules

        rows, rng = self.encoding.pack(load_data(table)), np.random.default_rng(0)
        (bits,) = self.imputer.draws(rows, 1, rng)
        return extract_rules(self.encoding, self.label, self.weights, bits, max_conditions)

    def save(self, path: FilePath) -> None:
        write_model(path, self.encoding, self.label, self.weights, self.imputer)

    def _scores(self, bits: Array) -> Array:
        return self.weights.scores_of_bits(self.encoding, bits)

    def _required_label(self) -> Label:
        if self.label is None:
            raise UsageError("this machine was trained with no label; ask for its free_energy")
        return self.label


def load_model(path: FilePath) -> Model:
    return Model(*read_model(path))
