"""Model files: NumPy arrays and one JSON text in an `.npz`, with no pickle."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lbmsolve.formats.lbm import parse_lbm
from lbmsolve.formats.npz import VERSION, write_npz
from lbmsolve.learn.features import COMPARISONS, Definition, Encoding, Feature
from lbmsolve.learn.labels import MAX_CLASSES, Label
from lbmsolve.learn.options import MAX_WEIGHTS, refuse_past_limit
from lbmsolve.learn.weights import Weights
from lbmsolve.learn.writing import expression_text
from lbmsolve.logic.expression import Expression, substituted
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import InputError
from lbmsolve.support.files import FilePath

_ARRAYS = ("matrix", "visible_bias", "class_links", "class_bias")
_MAX_BYTES = 20 * MAX_WEIGHTS
# We write no compression. This leaves room for a user's own `np.savez_compressed`.
_MAX_SWELLING, _SMALL_BYTES = 50, 1 << 24
_LARGEST_WEIGHT = 1e30
_NO_MODEL = "this is not a model that 'lbmsolve learn -o' wrote"


def write_model(path: FilePath, encoding: Encoding, label: Label | None, weights: Weights) -> None:
    description = {
        "features": encoding.features,
        "definitions": [
            (name, expression_text(body, "p{}".format)) for name, body in encoding.definitions
        ],
        "keep_case": encoding.keep_case,
        "label": label and [label.column, label.classes, label.keep_case],
        "rule_count": weights.rule_count,
    }
    arrays = {name: getattr(weights, name) for name in _ARRAYS}
    write_npz(path, arrays | {"model": np.array(json.dumps(description))})


def read_model(path: FilePath) -> tuple[Encoding, Label | None, Weights]:
    source = os.fspath(path)
    try:
        _refuse_swelling(source)
        with np.load(path, allow_pickle=False) as arrays:
            if "version" in arrays and (version := int(arrays["version"])) > VERSION:
                problem = f"it has format {version}, and this lbmsolve reads up to {VERSION}"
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
) -> tuple[Encoding, Label | None, Weights]:
    features = tuple(Feature(*map(str, feature)) for feature in description["features"])
    for _, test, value in features:
        if test not in ("", "=") and (test not in COMPARISONS or np.isnan(float(value))):
            raise ValueError("a feature has an unknown test")
    definitions = tuple(
        Definition(str(name), _body(text, earlier))
        for earlier, (name, text) in enumerate(description["definitions"], len(features))
    )
    encoding, label = Encoding(features, definitions, bool(description["keep_case"])), None
    if description["label"] is not None:
        column, classes, keep_case = description["label"]
        label = Label(str(column), tuple(map(str, classes)), bool(keep_case))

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
    return encoding, label, Weights(matrix, visible_bias, links, class_bias, rule_count)


def _body(text: str, earlier: int) -> Expression:
    """In a stored definition, proposition n is called `pn`."""
    parsed = parse_lbm(text)
    numbers = [int(name.removeprefix("p")) for name in parsed.names]
    if not all(1 <= number <= earlier for number in numbers):
        raise ValueError("a definition uses an unknown proposition")
    by_literal = [0, *numbers, *(-number for number in reversed(numbers))]
    return substituted(parsed.formulas[0].expression, by_literal.__getitem__)
