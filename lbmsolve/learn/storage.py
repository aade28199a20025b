"""Model files: NumPy arrays and one JSON text in an `.npz`, with no pickle."""

import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from lbmsolve.formats.lbm import parse_lbm
from lbmsolve.formats.npz import write_npz
from lbmsolve.learn import migration
from lbmsolve.learn.chow_liu import Node
from lbmsolve.learn.columns import Column
from lbmsolve.learn.features import COMPARISONS, Definition, Encoding, Feature
from lbmsolve.learn.imputation import Distribution, Imputer
from lbmsolve.learn.labels import MAX_CLASSES, Label
from lbmsolve.learn.options import MAX_WEIGHTS, refuse_past_limit
from lbmsolve.learn.weights import Weights
from lbmsolve.learn.writing import expression_text
from lbmsolve.logic.expression import Expression
from lbmsolve.logic.formulas import renumbered
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import InputError
from lbmsolve.support.files import FilePath

MODEL_VERSION = 2

_ARRAYS = ("matrix", "visible_bias", "class_links", "class_bias")
_MAX_BYTES = 20 * MAX_WEIGHTS
# We write no compression. This leaves room for a user's own `np.savez_compressed`.
_MAX_SWELLING, _SMALL_BYTES = 50, 1 << 24
_LARGEST_WEIGHT = 1e30
_NO_MODEL = "this is not a model that 'lbmsolve learn -o' wrote"


def write_model(
    path: FilePath,
    encoding: Encoding,
    label: Label | None,
    weights: Weights,
    imputer: Imputer,
) -> None:
    patterns, forest = imputer.distribution
    description = {
        "features": encoding.features,
        "columns": [column._asdict() for column in encoding.columns],
        "definitions": [
            (name, expression_text(body, "p{}".format)) for name, body in encoding.definitions
        ],
        "keep_case": encoding.keep_case,
        "label": label and asdict(label),
        "rule_count": weights.rule_count,
        "states": [[np.flatnonzero(row).tolist() for row in own] for own in patterns],
        "forest": [(node.variable, node.parent, node.counts.tolist()) for node in forest],
    }
    arrays = {name: getattr(weights, name) for name in _ARRAYS}
    write_npz(path, MODEL_VERSION, arrays | {"model": np.array(json.dumps(description))})


def read_model(path: FilePath) -> tuple[Encoding, Label | None, Weights, Imputer]:
    source = os.fspath(path)
    try:
        _refuse_swelling(source)
        with np.load(path, allow_pickle=False) as arrays:
            if "version" in arrays and (version := int(arrays["version"])) > MODEL_VERSION:
                problem = f"it has format {version}, and this lbmsolve reads up to {MODEL_VERSION}"
                raise InputError(source, None, f"{problem}: upgrade lbmsolve")
            if "version" not in arrays or "model" not in arrays:
                raise InputError(source, None, _NO_MODEL)
            return _model(json.loads(arrays["model"].item()), arrays)
    except Exception as error:  # zipfile, NumPy and json each have error classes of their own.
        if isinstance(error, InputError) and error.source == source:
            raise
        problem = getattr(error, "strerror", None) or f"{_NO_MODEL}, or it is damaged ({error})"
        raise InputError(source, None, problem) from error


def _refuse_swelling(source: str) -> None:
    with zipfile.ZipFile(source) as archive:
        members = archive.infolist()
    # With other methods, zipfile unpacks a whole block before it looks at the stated size.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InputError(source, None, _NO_MODEL)
    limit = min(_MAX_BYTES, _SMALL_BYTES + _MAX_SWELLING * Path(source).stat().st_size)
    if sum(member.file_size for member in members) > limit:
        raise InputError(source, None, f"it unpacks past the limit of {limit:,} bytes")


def _model(
    description: dict[str, Any], arrays: Mapping[str, Array]
) -> tuple[Encoding, Label | None, Weights, Imputer]:
    features = tuple(Feature(*map(str, feature)) for feature in description["features"])
    is_first = int(arrays["version"]) == 1
    columns = migration.columns_of(features) if is_first else map(_column, description["columns"])
    definitions = tuple(
        Definition(str(name), _body(text, earlier))
        for earlier, (name, text) in enumerate(description["definitions"], len(features))
    )
    encoding = Encoding(features, tuple(columns), definitions, bool(description["keep_case"]))
    for name, test, value in features:
        is_comparison = test in COMPARISONS and not np.isnan(encoding.column(name).value_of(value))
        if test not in ("", "=") and not is_comparison:
            raise ValueError("a feature has an unknown test")
    label = None
    if (stored := description["label"]) is not None:
        column, classes, *flags = stored if is_first else (stored[f.name] for f in fields(Label))
        make = migration.label_of if is_first else Label
        label = make(str(column), tuple(map(str, classes)), *map(bool, flags))
        label.values()  # Raises if they are said to be numbers, and are not.

    found = [arrays[name] for name in _ARRAYS]
    width, units, count = len(encoding.names), found[0].shape[1], len(label.classes) if label else 1
    shapes = [(width, units), (width,), (count, units), (count,)]
    if [array.shape for array in found] != shapes or not width or not count:
        raise ValueError("its arrays do not fit together")
    if any(array.dtype.kind not in "iuf" for array in found):
        raise ValueError("its weights are not real numbers")
    if count > MAX_CLASSES:
        raise ValueError(f"it has more than {MAX_CLASSES:,} classes")
    refuse_past_limit(units, width)
    matrix, visible_bias, links, class_bias = found = [array.astype(float) for array in found]
    if not all((np.abs(array) < _LARGEST_WEIGHT).all() for array in found):
        raise ValueError("a weight is out of range")
    rule_count = int(description["rule_count"])
    weights = Weights(matrix, visible_bias, links, class_bias, rule_count)
    if is_first:
        return encoding, label, weights, migration.imputer_of(encoding)
    return encoding, label, weights, _imputer(encoding, description)


def _imputer(encoding: Encoding, description: dict[str, Any]) -> Imputer:
    patterns = []
    for own, states in zip(encoding.values_by_column, description["states"], strict=True):
        refuse_past_limit(len(states), len(own))
        patterns.append(np.zeros((len(states), len(own)), bool))
        for row, true in zip(patterns[-1], states, strict=True):
            row[true] = True
    forest = [Node(int(v), int(p), np.array(c, float)) for v, p, c in description["forest"]]
    sizes = {-1: 1}
    for variable, parent, counts in forest:
        if (
            counts.shape != (sizes[parent], len(patterns[variable]))
            or not 0 <= counts.min() <= counts.max() < 2**32
        ):
            raise ValueError("its counts do not fit its columns")
        sizes[variable] = counts.shape[1]
    if sorted(node.variable for node in forest) != list(range(len(patterns))):
        raise ValueError("its counts do not fit its columns")
    return Imputer(encoding, Distribution(patterns, forest))


def _column(stored: dict[str, Any]) -> Column:
    typed = {name: kind(stored[name]) for name, kind in Column.__annotations__.items()}
    return Column(**typed)


def _body(text: str, earlier: int) -> Expression:
    """In a stored definition, proposition n is called `pn`."""
    parsed = parse_lbm(text)
    numbers = [int(name.removeprefix("p")) for name in parsed.names]
    if not all(1 <= number <= earlier for number in numbers):
        raise ValueError("a definition uses an unknown proposition")
    return renumbered(parsed.formulas[0].expression, numbers)
