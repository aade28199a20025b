"""The propositions that stand for a table's columns: `smoker`, `"colour=red"`, `"age>=40"`."""

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lbmsolve.learn.data import MISSING, MISSING_TEXT, OTHER, Data, number_text
from lbmsolve.logic.expression import Expression, evaluate
from lbmsolve.logic.names import quoted
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import LbmError

MAX_CATEGORIES = 1000
MAX_CUTS = 15
MAX_BITS = 2**34
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}

# Up to this many distinct whole numbers may be codes for categories, so they are read both ways.
_FEW_NUMBERS = 32
_CELLS_AT_A_TIME = 1 << 23

Warn = Callable[[str], None]


class Feature(NamedTuple):
    """`test` is "=", one of COMPARISONS, or empty for a column of truth values."""

    column: str
    test: str = ""
    value: str = ""

    @property
    def name(self) -> str:
        return self.column + self.test + self.value


class Definition(NamedTuple):
    name: str
    body: Expression


@dataclass(frozen=True, eq=False)
class Encoding:
    """Propositions are numbered from 1: the features, then names defined from earlier ones."""

    features: tuple[Feature, ...]
    definitions: tuple[Definition, ...] = ()
    keep_case: bool = False

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features] + [name for name, _ in self.definitions]

    @cached_property
    def _by_column(self) -> dict[str, list[int]]:
        """The features that have a test."""
        found: dict[str, list[int]] = {}
        for index, feature in enumerate(self.features):
            if feature.test:
                found.setdefault(feature.column, []).append(index)
        return found

    def key(self, category: str) -> str:
        return category if self.keep_case else category.casefold()

    def pack(self, data: Data, warn: Warn = lambda _: None) -> Array:
        """Each row's propositions as bits, 64 to a word. Columns are matched by name."""
        if len(data) * len(self.names) > MAX_BITS:
            size = f"{len(data):,} rows of {len(self.names):,} propositions"
            raise LbmError(f"{size} are past the limit of {MAX_BITS:,} values")
        bits = np.zeros((len(data), -(-len(self.names) // 64) * 8), np.uint8)
        plain = [index for index, feature in enumerate(self.features) if not feature.test]
        places = [data.place(self.features[index].column) for index in plain]
        unfamiliar: dict[str, str] = {}
        for rows in row_slices(len(data), len(self.names)):
            truth = np.zeros((rows.stop - rows.start, len(self.names)), bool, order="F")
            truth[:, plain] = _truth_values(data, rows, places, unfamiliar)
            for column, indices in self._by_column.items():
                self._apply_tests(data, rows, column, indices, truth, unfamiliar)
            self._define(truth)
            packed = np.packbits(truth, axis=1, bitorder="little")
            bits[rows, : packed.shape[1]] = packed
        for column, cell in unfamiliar.items():
            warn(f"{quoted(column)} has values that training did not meet, such as '{cell[:40]}'")
        return bits.view(np.uint64)

    def warn_of_new_gaps(self, data: Data, warn: Warn) -> None:
        """With no `"age=?"` to stand for it, a missing age looks like the lowest."""
        expected = {f.column for f in self.features if f.value == MISSING_TEXT}
        is_gap = data.truths == MISSING
        columns = dict.fromkeys(f.column for f in self.features if f.column not in expected)
        for column in columns if is_gap.any() else ():
            if (gaps := is_gap[data.codes[:, data.place(column)]]).any():
                problem = (
                    f"{quoted(column)} is missing in {gaps.sum():,} of the rows and never was in "
                    "training; it is read as false, no category or the lowest number"
                )
                warn(str(data.error(int(gaps.argmax()), problem)))

    def unpack(self, bits: Array) -> Bools:
        octets = bits.view(np.uint8)
        return np.unpackbits(octets, axis=1, count=len(self.names), bitorder="little").view(bool)

    def frequencies(self, bits: Array) -> Array:
        """The share of rows in which each proposition is true."""
        parts = [self.unpack(bits[rows]).sum(0) for rows in row_slices(len(bits), len(self.names))]
        return np.sum(parts, axis=0) / len(bits)  # type: ignore[no-any-return]

    def blend(self, truth: Bools, share: float, rng: np.random.Generator) -> Bools:
        """New rows, in which this share of the columns comes from another row."""
        names, columns = np.unique([f.column for f in self.features], return_inverse=True)
        swapped = (rng.random((len(truth), len(names)), np.float32) < share)[:, columns]
        blended, others = truth.copy(), rng.permutation(truth)
        np.copyto(blended[:, : len(columns)], others[:, : len(columns)], where=swapped)
        self._define(blended)
        return blended

    def _define(self, truth: Bools) -> None:
        for index, definition in enumerate(self.definitions, len(self.features)):
            truth[:, index] = holds(definition.body, truth)

    def _apply_tests(
        self,
        data: Data,
        rows: slice,
        column: str,
        indices: list[int],
        truth: Bools,
        unfamiliar: dict[str, str],
    ) -> None:
        codes = data.codes[rows, data.place(column)]
        numbers, gaps = data.numbers[codes], data.truths[codes] == MISSING
        categories, is_numeric = {}, False
        for index in indices:
            _, test, value = self.features[index]
            if test in COMPARISONS:
                truth[:, index], is_numeric = COMPARISONS[test](numbers, float(value)), True
            elif value == MISSING_TEXT:
                truth[:, index] = gaps
            else:
                categories[self.key(value)] = index
        if is_numeric:
            _refuse_text(data, rows.start, column, np.isnan(numbers) & ~gaps, "a number")
        if categories:
            distinct, places = np.unique(codes, return_inverse=True)
            keys = (self.key(data.text(code)) for code in distinct.tolist())
            chosen = np.array([categories.get(key, -1) for key in keys])[places]
            truth[chosen >= 0, chosen[chosen >= 0]] = True
            if not is_numeric and (new := codes[(chosen < 0) & ~gaps]).size:
                unfamiliar.setdefault(column, data.text(new[0]))


def holds(expression: Expression, truth: Bools) -> Bools:
    """Its truth in each row of propositions."""
    found = evaluate(expression, lambda literal: truth[:, abs(literal) - 1] == (literal > 0))
    return np.broadcast_to(found, len(truth))


def row_slices(count: int, width: int) -> Iterator[slice]:
    step = _CELLS_AT_A_TIME // max(width, 1) + 1
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _refuse_text(data: Data, first_row: int, column: str, wrong: Bools, expected: str) -> None:
    if wrong.any():
        row = first_row + int(wrong.argmax())
        cell = data.written(data.codes[row, data.place(column)])
        raise data.error(row, f"expected {expected} under {quoted(column)}, found '{cell[:40]}'")


def _truth_values(data: Data, rows: slice, places: list[int], unfamiliar: dict[str, str]) -> Bools:
    codes = data.codes[rows][:, places]
    truths = data.truths[codes]
    values: Bools = truths > 0
    for position in np.flatnonzero(truths.min(axis=0) == OTHER):
        # A count may have been only 0 or 1 in training.
        odd, numbers = truths[:, position] == OTHER, data.numbers[codes[:, position]]
        name = data.names[places[position]]
        _refuse_text(data, rows.start, name, odd & np.isnan(numbers), "true or false")
        values[odd, position] = numbers[odd] > 0.5
        unfamiliar.setdefault(name, number_text(numbers[odd][0]))
    return values


def infer_features(
    data: Data, places: Sequence[int], training: Array | slice, keep_case: bool, warn: Warn
) -> list[Feature]:
    """Every row has a say in a column's kind, but only training rows in where it is cut."""
    least = np.ones(len(data.names), np.int8)
    for rows in row_slices(len(data), len(data.names)):
        least = np.minimum(least, data.truths[data.codes[rows]].min(axis=0))
    kinds = least.tolist()
    features = []
    # By name, so that the order of the columns changes nothing.
    for place in sorted(places, key=lambda place: data.names[place].casefold()):
        name = data.names[place]
        if kinds[place] == OTHER:
            features += _column_features(data, place, training, keep_case, warn)
        else:
            features.append(Feature(name))
            features += [Feature(name, "=", MISSING_TEXT)] * (kinds[place] == MISSING)
    return features


def _column_features(
    data: Data, place: int, training: Array | slice, keep_case: bool, warn: Warn
) -> list[Feature]:
    name, codes = data.names[place], data.codes[:, place]
    numbers, gaps = data.numbers[codes], data.truths[codes] == MISSING
    is_text, distinct = np.isnan(numbers) & ~gaps, np.unique(numbers[~np.isnan(numbers)])
    may_be_codes = len(distinct) <= _FEW_NUMBERS and (distinct == distinct.round()).all()
    if not may_be_codes and is_text.sum() < len(distinct) / 2:
        _refuse_text(data, 0, name, is_text, "a number or an empty cell")
    strays = is_text & (data.truths[codes] == OTHER)
    if 0 < strays.sum() <= len(codes) / 20:
        row = int(strays.argmax())
        problem = f"'{data.written(codes[row])[:40]}' makes {quoted(name)} a column of categories"
        warn(str(data.error(row, problem)))
    features = [Feature(name, "=", MISSING_TEXT)] if gaps.any() else []
    if not is_text.any():
        if not may_be_codes and (np.diff(numbers) == 1).all():
            warn(f"{quoted(name)} counts the rows, so their order is learnt; --ignore omits it")
        if may_be_codes:
            features += [Feature(name, "=", number_text(number)) for number in distinct]
        # A column that is constant in training keeps a feature, so that rules may still name it.
        cuts = _cuts(numbers[training]) or [number_text(distinct[0])]
        return features + [Feature(name, ">=", cut) for cut in cuts]

    counts = spellings(data, place, keep_case, warn)
    if len(counts) > max(_FEW_NUMBERS, counts.total() / 2):
        warn(f"{quoted(name)} is left out: most of its rows have a value of their own")
        return []
    if len(counts) > MAX_CATEGORIES:
        warn(f"only the {MAX_CATEGORIES:,} commonest values of {quoted(name)} are told apart")
    kept = sorted((text for text, _ in counts.most_common(MAX_CATEGORIES)), key=str.casefold)
    return features + [Feature(name, "=", text) for text in kept]


def spellings(data: Data, place: int, keep_case: bool, warn: Warn) -> Counter[str]:
    """How often each category occurs, under its commonest spelling."""
    written, merged = Counter[str](), Counter[str]()
    numerals: dict[str, set[str]] = {}
    for code, count in zip(*np.unique(data.codes[:, place], return_counts=True), strict=True):
        written[data.text(code)] += int(count)
        if not np.isnan(data.numbers[code]):
            numerals.setdefault(data.text(code), set()).add(data.written(code))
    if alike := next((sorted(same) for same in numerals.values() if len(same) > 1), None):
        pair = f"'{alike[0]}' and '{alike[1]}' under {quoted(data.names[place])}"
        warn(f"{pair} are read as one value, since they are the same number")
    del written[MISSING_TEXT]
    usual: dict[str, str] = {}
    for text, count in written.most_common():
        merged[text if keep_case else usual.setdefault(text.casefold(), text)] += count
    if twin := next((text for text in written if text not in merged), None):
        pair = f"'{twin}' and '{usual[twin.casefold()]}' under {quoted(data.names[place])}"
        warn(f"{pair} are read as one value; --keep-case tells them apart")
    return merged


def _cuts(numbers: Array) -> list[str]:
    """Thresholds that part the numbers into shares of about one size, in few digits."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    distinct = np.unique(ordered)
    above = np.arange(1, len(distinct))
    if len(above) > MAX_CUTS:
        quantiles = ordered[np.arange(1, MAX_CUTS + 1) * len(ordered) // (MAX_CUTS + 1)]
        above = np.unique(np.searchsorted(distinct, quantiles).clip(1))
    return [_between(distinct[index - 1], distinct[index]) for index in above]


def _between(low: float, high: float) -> str:
    candidates = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 17))
    return number_text(next((cut for cut in candidates if low < cut <= high), high))
