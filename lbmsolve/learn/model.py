"""A trained machine, with what it needs to read a table."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lbmsolve.formats.cells import number_in
from lbmsolve.learn.data import Data, TableSource, load_data
from lbmsolve.learn.features import Encoding, Warn
from lbmsolve.learn.labels import NO_LABEL, UNKNOWN_CLASS, Label
from lbmsolve.learn.storage import read_model, write_model
from lbmsolve.learn.weights import Weights, log_probabilities
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import UsageError
from lbmsolve.support.files import FilePath

if TYPE_CHECKING:
    from lbmsolve.learn.extraction import ExtractedRules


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
    """A classifier, or with no label a generative machine. The last two fields are not saved."""

    encoding: Encoding
    label: Label | None
    weights: Weights
    curve: Curve = field(default_factory=lambda: Curve([], [], [], []), repr=False)
    warnings: list[str] = field(default_factory=list, repr=False)

    def __repr__(self) -> str:
        width, units = self.weights.matrix.shape
        return f"<Model of {self.label and self.label.column}: {width} propositions, {units} units>"

    @property
    def classes(self) -> Array:
        """Numbers if they all are, and otherwise text."""
        texts = self._required_label().classes
        numbers = np.array(list(map(number_in, texts)))
        if np.isnan(numbers).any() or np.abs(numbers).max() >= 2**53:
            return np.array(texts)
        return numbers.astype(int) if (numbers == numbers.round()).all() else numbers

    def predict(self, table: TableSource) -> Prediction:
        """Columns are matched by name, and others are passed over."""
        label, data, warnings = self._required_label(), load_data(table), list[str]()
        scores = self._scores(data, warnings.append)
        chosen, accuracy = scores.argmax(axis=1), None
        if data.find(label.column) is not None:
            targets = label.targets(data)
            if (unknown := np.flatnonzero(targets == UNKNOWN_CLASS)).size:
                cell = data.written(data.codes[unknown[0], data.place(label.column)])
                problem = f"the model has no class '{cell[:40]}', so such rows count as errors"
                warnings.append(str(data.error(int(unknown[0]), problem)))
            if (known := targets != NO_LABEL).any():
                accuracy = float(np.mean(chosen[known] == targets[known]))
        probabilities = np.exp(log_probabilities(scores))
        return Prediction(self.classes[chosen], probabilities, accuracy, warnings)

    def free_energy(self, table: TableSource, warn: Warn = lambda _: None) -> Array:
        """For each row. Under a generative machine, lower is likelier."""
        scores = self._scores(load_data(table), warn)
        return -np.logaddexp.reduce(scores, axis=1)  # type: ignore[no-any-return]

    def extract(self, table: TableSource, max_conditions: int = 100) -> "ExtractedRules":
        """Weighted formulas that imitate the machine on rows like the table's."""
        from lbmsolve.learn.extraction import extract_rules

        bits = self.encoding.pack(load_data(table))
        return extract_rules(self.encoding, self.label, self.weights, bits, max_conditions)

    def save(self, path: FilePath) -> None:
        write_model(path, self.encoding, self.label, self.weights)

    def _scores(self, data: Data, warn: Warn) -> Array:
        bits = self.encoding.pack(data, warn)
        self.encoding.warn_of_new_gaps(data, warn)
        return self.weights.scores_of_bits(self.encoding, bits)

    def _required_label(self) -> Label:
        if self.label is None:
            raise UsageError("this machine was trained with no label; ask for its free_energy")
        return self.label


def load_model(path: FilePath) -> Model:
    return Model(*read_model(path))
