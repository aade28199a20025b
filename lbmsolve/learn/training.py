"""From a table and rules to a trained machine, once or fold by fold."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbmsolve.formats.sources import load_problem, source_name
from lbmsolve.learn.data import MISSING, Data, TableSource, load_data
from lbmsolve.learn.features import Encoding, infer_features
from lbmsolve.learn.labels import NO_LABEL, Label, infer_label
from lbmsolve.learn.model import Curve, Model
from lbmsolve.learn.options import Options, refuse_past_limit
from lbmsolve.learn.rule_units import plan_units, rows_as_rules, translate_units
from lbmsolve.learn.theory import Theory, bind
from lbmsolve.learn.weights import Epoch, log_probabilities
from lbmsolve.logic.knowledge import KnowledgeBase
from lbmsolve.logic.names import quoted
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import UsageError

# Told the share of the work that is done, after each epoch.
Progress = Callable[[float], None]


class Validation(NamedTuple):
    accuracy: float
    per_fold: list[float]
    # For each row that has a label: its fold, its class, and p(y|x) when it was held out.
    folds: Array
    targets: Array
    probabilities: Array
    # The mean over the folds.
    curve: Curve
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Task:
    """What to learn from: the rows, their classes, and the places of the columns to use."""

    data: Data
    label: Label | None
    targets: Array
    places: list[int]
    options: Options
    warnings: list[str] = field(default_factory=list)

    def _warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    @cached_property
    def _rules(self) -> KnowledgeBase | None:
        if not isinstance(source := self.options.rules, KnowledgeBase | None):
            if not isinstance(source, str | os.PathLike):
                raise UsageError("the rules must be a path, or what parse_lbm returns")
            return load_problem(source, format="lbm")  # type: ignore[return-value]
        return source

    def _theory(self, rows: Array) -> Theory:
        keep_case = self.options.keep_case
        features = infer_features(self.data, self.places, rows, keep_case, self._warn)
        if not features:
            raise self.data.error(None, "there is no column to learn from")
        theory = Theory(Encoding(tuple(features), keep_case=keep_case))
        if self._rules is not None:
            is_file = self._rules is not self.options.rules
            source = source_name(self.options.rules) if is_file else "<formulas>"
            theory = bind(self._rules, source, theory.encoding, self.label, self._warn)
        name, count = Counter(theory.encoding.names).most_common(1)[0]
        if count > 1:
            raise self.data.error(None, f"{quoted(name)} is both a column and another's value")
        return theory

    def fit(self, progress: Progress | None = None) -> Model:
        return self._fit(np.arange(len(self.data)), None, progress)[0]

    def _fit(
        self, rows: Array, traced: Array | None, progress: Progress | None
    ) -> tuple[Model, Array]:
        """Also every row's bits. `traced` rows are scored after each epoch, for the curve alone."""
        options, rng = self.options, np.random.default_rng(self.options.seed)
        theory, class_count = self._theory(rows), len(self.label.classes) if self.label else 1
        if options.rules_from_rows:
            chosen = rng.permutation(rows)[: round(options.rules_from_rows * len(rows))]
            chosen = chosen[: len(rows) - 1]
            refuse_past_limit(2 * len(chosen), len(theory.encoding.names))
            truth = theory.encoding.unpack(theory.encoding.pack(self.data.rows(chosen)))
            more = rows_as_rules(truth, self.targets[chosen], class_count)
            theory, rows = replace(theory, rules=theory.rules + more), np.setdiff1d(rows, chosen)
        plan = plan_units(theory, class_count)
        encoding, units = plan.encoding, translate_units(plan)
        free_count = options.free_units(len(rows), class_count)
        refuse_past_limit(len(units.biases) + free_count, len(encoding.names))
        bits = encoding.pack(self.data)

        epochs: Iterator[Epoch]
        if self.label:
            from lbmsolve.learn import discriminative  # Late, because it imports numba.

            targets = self.targets[rows]
            epochs = discriminative.train(encoding, bits[rows], targets, units, options, rng)
        else:
            from lbmsolve.learn import contrastive

            epochs = contrastive.train(encoding, bits[rows], units, options, rng)

        curve = Curve([], [], [], [])
        for epoch in epochs:
            curve.loss.append(epoch.loss)
            curve.accuracy.extend([epoch.accuracy] if self.label else [])
            if traced is not None:
                logs = log_probabilities(epoch.weights().scores_of_bits(encoding, bits[traced]))
                wanted = self.targets[traced]
                curve.held_out_loss.append(-float(logs[np.arange(len(logs)), wanted].mean()))
                curve.held_out_accuracy.append(float(np.mean(logs.argmax(axis=1) == wanted)))
            if progress:
                progress(epoch.share_done)
        return Model(encoding, self.label, epoch.weights(), curve, self.warnings), bits

    def validate(self, folds: Array, trace: bool, progress: Progress | None) -> Validation:
        assert self.label
        count, per_fold, curves = int(folds.max()) + 1, [], []
        probabilities = np.zeros((len(folds), len(self.label.classes)))
        for fold in range(count):

            def advanced(share: float, before: int = fold) -> None:
                if progress:
                    progress((before + share) / count)

            rows, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            model, bits = self._fit(rows, held_out if trace else None, advanced)
            scores = model.weights.scores_of_bits(model.encoding, bits[held_out])
            probabilities[held_out] = np.exp(log_probabilities(scores))
            per_fold.append(float(np.mean(scores.argmax(axis=1) == self.targets[held_out])))
            curves.append(model.curve)
        means = (
            [float(np.mean(values)) for values in zip(*lines, strict=False)]
            for lines in zip(*curves, strict=True)
        )
        accuracy, curve = float(np.mean(per_fold)), Curve(*means)
        return Validation(
            accuracy, per_fold, folds, self.targets, probabilities, curve, self.warnings
        )


def _task(table: TableSource, column: str | None, options: Options) -> Task:
    data, warnings = load_data(table), list[str]()
    ignore = [options.ignore] if isinstance(options.ignore, str) else options.ignore
    left_out = {data.place(name) for name in (*ignore, *([] if column is None else [column]))}
    if not len(data):
        raise data.error(None, "the table has no rows")
    label, targets = None, np.zeros(len(data), np.int64)
    if column is not None:
        label = infer_label(data, column, options.keep_case, warnings.append)
        targets = label.targets(data)
        if (unlabelled := np.flatnonzero(targets == NO_LABEL)).size:
            problem = f"rows with no label are left out: {len(unlabelled):,}, from this one on"
            warnings.append(str(data.error(int(unlabelled[0]), problem)))
            labelled = np.flatnonzero(targets != NO_LABEL)
            data, targets = data.rows(labelled), targets[labelled]
    elif options.rules_from_rows:
        raise UsageError("rows can become rules only if they have a label")
    places = [place for place in range(len(data.names)) if place not in left_out]
    return Task(data, label, targets, places, options, warnings)


def train(
    table: TableSource,
    label: str | None = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Model:
    """Learn p(label | the other columns), or with no label the rows' own distribution."""
    return _task(table, label, Options(**options)).fit(progress)


def cross_validate(
    table: TableSource,
    label: str,
    folds: str | int = 10,
    *,
    trace: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Validation:
    """`folds` is the column that holds them, or how many to draw, each with every class's share.

    With `trace` the curve covers the held-out rows too. Their labels never affect training.
    """
    if label is None:
        raise UsageError("folds need a label to be scored on")
    task = _task(table, label, Options(**options))
    if not isinstance(folds, str):
        return task.validate(_drawn_folds(task, folds), trace, progress)
    place = task.data.place(folds)
    if place == task.data.place(label):
        raise UsageError("the folds and the label must be different columns")
    task = replace(task, places=[other for other in task.places if other != place])
    return task.validate(_given_folds(task.data, place), trace, progress)


def _drawn_folds(task: Task, count: int) -> Array:
    if not 2 <= count <= len(task.data):
        raise UsageError(f"the number of folds must be from 2 to the {len(task.data):,} rows")
    order = np.random.default_rng([task.options.seed, 1]).permutation(len(task.data))
    order = order[np.argsort(task.targets[order], kind="stable")]
    return np.argsort(order) % count


def _given_folds(data: Data, place: int) -> Array:
    codes, name = data.codes[:, place], quoted(data.names[place])
    if (gaps := data.truths[codes] == MISSING).any():
        raise data.error(int(gaps.argmax()), f"this row has no fold under {name}")
    keys = data.numbers[codes]
    if np.isnan(keys).any():
        keys = np.array([data.text(code).casefold() for code in codes.tolist()])
    distinct, folds = np.unique(keys, return_inverse=True)
    if len(distinct) < 2:
        raise data.error(None, f"{name} must name at least two folds")
    return folds
