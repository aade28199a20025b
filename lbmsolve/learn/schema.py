"""Choosing the columns to learn from, and the propositions that each becomes."""

import math
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from lbmsolve.learn.categories import count_categories
from lbmsolve.learn.cells import MISSING, OTHER, tidy
from lbmsolve.learn.chow_liu import link_gains
from lbmsolve.learn.columns import FEW_VALUES, Column, Kind, Warn, are_codes, infer_column
from lbmsolve.learn.data import EXACT_BELOW, Data
from lbmsolve.learn.features import MISSING_TEXT, Encoding, Feature, least_truths, quotes_doubled
from lbmsolve.learn.options import Options
from lbmsolve.learn.thresholds import thresholds
from lbmsolve.logic.names import quoted
from lbmsolve.support.arrays import Array

MAX_CATEGORIES = 1000

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|key|n[or]\.?|#|unnamed: 0"
    r"|(row|record|serial)[\W_]?(n[or]|num|number|id)|row)|.*[a-z](Id|ID)"
)
# These may be amounts or categories too, as `week_no` is.
_NUMBER_NAME = re.compile(r"(?i:.*[\W_](n[or]\.?|num|number|code|key)|.*#)|.*[a-z](No|Number)")
# In a shorter table, measurements too are often all different and in order.
_FEWEST_ROWS_FOR_IDS = 20


class _Described(NamedTuple):
    column: Column
    # Those that do not depend on which rows train.
    features: list[Feature]
    # The codes of its missing cells.
    gaps: list[int]
    # Which reading of its numbers or dates holds.
    notation: int = 0


class Schema:
    """Every row has a say in a column's kind, but only training rows in where it is cut."""

    def __init__(
        self,
        data: Data,
        places: Iterable[int],
        wanted: Collection[int],
        options: Options,
        warn: Warn,
    ) -> None:
        """The columns in `wanted` are used even if they look like ids."""
        self._data, self._options, self._warn = data, options, warn
        self._described: list[_Described] = []
        least, counters = least_truths(data).tolist(), []
        # By name, so that the order of the columns changes nothing.
        for place in sorted(places, key=lambda place: data.names[place].casefold()):
            name = data.names[place]
            if least[place] == MISSING and place not in wanted and _is_empty(data, name):
                self._leave_out(name, "it has no values")
            elif least[place] != OTHER:
                gaps = _missing_codes(data, name) if least[place] == MISSING else []
                self._described.append(_Described(Column(name), [Feature(name)], gaps))
            elif place not in wanted and _is_named_id(data, name):
                self._leave_out(name, "it holds ids")
            elif described := self._describe(name, place in wanted):
                self._described.append(described)
                if place not in wanted and self._counts_rows(described):
                    counters.append(described)
        # A table with nothing else to learn from means them as measurements.
        for described in counters if len(counters) < len(self._described) else ():
            self._described.remove(described)
            self._leave_out(described.column.name, "it looks like row numbers or ids")

    def encoding(self, rows: Array, targets: Array) -> Encoding:
        """`rows` are those that train, and `targets` their classes."""
        features, columns = [], []
        for column, fixed, gaps, notation in self._described:
            features += fixed
            # Being missing is a proposition only if it says something about the class.
            if gaps and self._gaps_tell(column.name, gaps, rows, targets):
                features.append(Feature(column.name, "=", MISSING_TEXT))
            columns += [column] * (column.kind != Kind.TRUTH)
            if column.is_ordered:
                values = column.values(self._data, slice(None), notation)
                # Where each value has a proposition, those can isolate a rare class.
                classes = np.zeros_like(targets) if fixed and not column.as_typed else targets
                cuts = thresholds(values[rows], classes, whole=column.kind == Kind.DATE)
                # A column that is constant in training keeps one, so that rules may still name it.
                cuts = cuts or [float(np.floor(np.nan_to_num(np.nanmin(values))))]
                features += [Feature(column.name, ">=", column.text_of(cut)) for cut in cuts]
        return Encoding(tuple(features), tuple(columns), keep_case=self._options.keep_case)

    def _gaps_tell(self, name: str, gaps: list[int], rows: Array, targets: Array) -> bool:
        pair = np.c_[np.isin(self._data.column(name)[rows], gaps), targets]
        gain = link_gains(pair, np.array([2, targets.max() + 1]))[0, 1]
        return not targets.any() or bool(gain > math.log(len(self._described)) - 2)

    def _leave_out(self, name: str, reason: str) -> None:
        self._warn(f"{quoted(name)} is left out, as {reason}; --use keeps it")

    def _describe(self, name: str, is_wanted: bool) -> _Described | None:
        data, cells = self._data, self._data.cells
        column = infer_column(data, name, self._warn)
        notation, codes, texts = column.check(data), data.column(name), list[str]()
        gaps = _missing_codes(data, name)
        if column.kind == Kind.TEXT:
            gaps = list(filter(cells.is_blank, gaps))
        if column.as_typed:
            distinct = np.unique(codes).tolist()
            missing = set(gaps)
            plain = {tidy(text) for text in map(cells.text, distinct) if '"' not in text}

            def category(code: int) -> str | None:
                text = cells.text(code)
                text = quotes_doubled(text) if tidy(text) in plain else tidy(text)
                return None if code in missing else text

            warn = (lambda _: None) if self._options.keep_case else self._warn
            counts = count_categories(data, name, category, self._options.merge_case, warn)
            if is_wanted or len(counts) <= max(FEW_VALUES, counts.total() / 2):
                if len(counts) > MAX_CATEGORIES:
                    most = f"only the {MAX_CATEGORIES:,} commonest values of {quoted(name)}"
                    self._warn(f"{most} are told apart")
                commonest = (text for text, _ in counts.most_common(MAX_CATEGORIES))
                texts = sorted(commonest, key=lambda text: (text.casefold(), text))
            elif column.kind == Kind.TEXT:
                self._leave_out(name, "most of its rows have a value of their own")
                return None
        elif column.kind == Kind.NUMBER:
            values = column.values(data, slice(None), notation)
            numbers = np.unique(values[np.isfinite(values)])
            texts = list(map(column.text_of, numbers)) if are_codes(numbers) else []
        return _Described(column, [Feature(name, "=", text) for text in texts], gaps, notation)

    def _counts_rows(self, described: _Described) -> bool:
        """Whole numbers that never repeat: in order and close, or too dense for that to be luck."""
        column = described.column
        if column.kind != Kind.NUMBER or column.unit:
            return False
        values = column.values(self._data, slice(None), described.notation)
        values = values[np.isfinite(values)]
        if (count := len(values)) < _FEWEST_ROWS_FOR_IDS or (values != values.round()).any():
            return False
        span, steps = np.ptp(values) + 1, np.diff(values)
        if (
            np.abs(values).min() >= EXACT_BELOW
            and len(set(self._data.column(column.name))) >= count
        ):
            steps = steps[steps != 0]  # Floats cannot tell such ids from their neighbours.
        if (steps > 0).all() or (steps < 0).all():
            return bool(span <= max(20 * count, values.min() / 2))
        repeats, by_chance = count - len(np.unique(values)), min(count, count**2 / (2 * span))
        return bool(by_chance >= 10 and repeats <= by_chance / 25)


def _missing_codes(data: Data, name: str) -> list[int]:
    codes = data.column(name)
    return np.unique(codes[data.cells.truths[codes] == MISSING]).tolist()  # type: ignore[no-any-return]


def _is_empty(data: Data, name: str) -> bool:
    return bool((data.cells.truths[data.column(name)] == MISSING).all())


def _is_named_id(data: Data, name: str) -> bool:
    """A few values that recur, as under `class_id`, are categories, and fractions are amounts."""
    is_id = _ID_NAME.fullmatch(name) is not None
    if not is_id and not (len(data) >= _FEWEST_ROWS_FOR_IDS and _NUMBER_NAME.fullmatch(name)):
        return False
    codes = data.column(name)
    numbers = data.cells.numbers[0][codes]
    count = len(np.unique(np.where(np.isnan(numbers), -0.5 - codes, numbers)))
    return ((is_id and count > FEW_VALUES) or count == len(codes)) and not (numbers % 1 > 0).any()
