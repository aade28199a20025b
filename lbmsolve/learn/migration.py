"""What a model file of version 1 lacks, worked out from its propositions."""

import numpy as np

from lbmsolve.formats.table_numbers import number_in
from lbmsolve.learn.chow_liu import Node
from lbmsolve.learn.columns import Column, Kind
from lbmsolve.learn.data import EXACT_BELOW, load_data
from lbmsolve.learn.features import COMPARISONS, Encoding, Feature
from lbmsolve.learn.imputation import Distribution, Imputer
from lbmsolve.learn.labels import Label


def columns_of(features: tuple[Feature, ...]) -> tuple[Column, ...]:
    columns = []
    for name, indices in Encoding(features).by_column.items():
        own = [features[index] for index in indices]
        cuts = [abs(float(f.value)) for f in own if f.test in COMPARISONS]
        if Feature(name) in own:
            continue
        numeric = Column(name, Kind.NUMBER, size=max([1.0, *cuts]))
        columns.append(numeric if cuts else Column(name, Kind.TEXT))
    return tuple(columns)


def label_of(column: str, classes: tuple[str, ...], keep_case: bool) -> Label:
    are_numbers = all(abs(number_in(text)) < EXACT_BELOW for text in classes)
    return Label(column, classes, keep_case, are_numbers, as_typed=False)


def imputer_of(encoding: Encoding) -> Imputer:
    """Independent columns, with each value as likely as the next, since thresholds are quantiles.

    A column that had gaps in training keeps them: its weights were learnt with all else false.
    """
    patterns = []
    for name, indices in zip(encoding.by_column, encoding.values_by_column, strict=True):
        own, column = tuple(encoding.features[index] for index in indices), encoding.column(name)
        values: list[object] = [0, 1]
        if len(own) < len(encoding.by_column[name]):
            values = [None]
        elif column.kind == Kind.TEXT:
            values = [feature.value for feature in own]
        elif column.kind == Kind.NUMBER:
            cuts = sorted(float(feature.value) for feature in own if feature.test in COMPARISONS)
            codes = [number_in(feature.value) for feature in own if feature.is_category]
            values = [*codes] if len(codes) > len(cuts) else [np.nextafter(cuts[0], -np.inf), *cuts]
        alone = Encoding(own, (column,), keep_case=True)
        patterns.append(alone.unpack(alone.pack(load_data({name: values})).bits))
    forest = [Node(place, -1, np.ones((1, len(own)), int)) for place, own in enumerate(patterns)]
    return Imputer(encoding, Distribution(patterns, forest))
