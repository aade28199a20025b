"""The label column: its classes, and the propositions that name them in rules."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lbmsolve.formats.cells import truth_in
from lbmsolve.formats.table_numbers import number_in
from lbmsolve.learn.categories import Categories, count_categories
from lbmsolve.learn.cells import MISSING, OTHER, either, tidy
from lbmsolve.learn.columns import Warn
from lbmsolve.learn.data import EXACT_BELOW, Data
from lbmsolve.learn.features import quotes_doubled
from lbmsolve.learn.options import Options
from lbmsolve.logic.names import quoted
from lbmsolve.support.arrays import Array

MAX_CLASSES = 1000
NO_LABEL, UNKNOWN_CLASS = -1, -2

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class Label:
    column: str
    # As they were typed.
    classes: tuple[str, ...]
    keep_case: bool = False
    # Whether they are given back as numbers.
    are_numbers: bool = False
    # Whether 7 and 007 are different classes.
    as_typed: bool = True

    @cached_property
    def is_boolean(self) -> bool:
        return list(map(truth_in, self.classes)) == [False, True]

    @cached_property
    def names(self) -> list[str]:
        """The classes as a name in a rule can hold them."""
        for spelling in (tidy, quotes_doubled):
            if len(set(names := list(map(spelling, self.classes)))) == len(self.classes):
                return names
        return [f"{name} ({number})" for number, name in enumerate(names, 1)]

    @cached_property
    def _categories(self) -> Categories:
        return Categories(self.classes, self.keep_case, self.as_typed)

    def values(self) -> Array:
        if not self.are_numbers:
            return np.array(self.classes)
        are_whole = all(map(_WHOLE.fullmatch, self.classes))
        return np.array(list(map(int if are_whole else float, self.classes)))

    def class_of(self, text: str, is_number: bool = False) -> int:
        """UNKNOWN_CLASS if it is none of them."""
        if self.is_boolean:
            return UNKNOWN_CLASS if (truth := truth_in(text)) is None else int(truth)
        index = self._categories.find(text, is_number)
        if index is None:
            return self.names.index(tidy(text)) if tidy(text) in self.names else UNKNOWN_CLASS
        return index

    def literal(self, index: int) -> str:
        """The class as a rule writes it."""
        if self.is_boolean:
            return "~" * (1 - index) + quoted(self.column)
        return quoted(f"{self.column}={self.names[index]}")

    def targets(self, data: Data) -> Array:
        """Each row's class, NO_LABEL or UNKNOWN_CLASS."""
        cells = data.cells
        distinct, places = np.unique(data.column(self.column), return_inverse=True)
        found = np.array(
            [self.class_of(cells.text(code), code >= len(cells.words)) for code in distinct], int
        )
        found[(found == UNKNOWN_CLASS) & (cells.truths[distinct] == MISSING)] = NO_LABEL
        return found[places]


def infer_label(data: Data, column: str, options: Options, warn: Warn) -> Label:
    place, cells = data.place(column), data.cells
    name, codes = data.names[place], np.unique(data.codes[:, place])
    known = codes[cells.truths[codes] != MISSING]
    are_numbers = not np.isnan(either(cells.numbers, known)).any()
    if set(cells.truths[known].tolist()) == {0, 1}:
        written = {int(cells.truths[code]): cells.text(code) for code in known[::-1]}
        classes = [written[0], written[1]]
    else:
        has_text = not are_numbers and (cells.truths[known] == OTHER).any()
        among_text = has_text or len(set(map(cells.text, known[: 4 * MAX_CLASSES]))) < 2

        def class_of(code: int) -> str | None:
            is_missing = cells.is_blank(code) if among_text else cells.truths[code] == MISSING
            return None if is_missing else cells.text(code)

        case_warn = (lambda _: None) if options.keep_case else warn
        counts = count_categories(data, name, class_of, options.merge_case, case_warn)
        if len(counts) < 2:
            raise data.error(None, f"the label {quoted(name)} needs at least two classes")
        if len(counts) > min(MAX_CLASSES, max(20, counts.total() / 3)):
            problem = f"the label {quoted(name)} has {len(counts):,} values in {len(data):,} rows"
            limit = f"it must hold classes, at most {MAX_CLASSES:,}, and not amounts or names"
            raise data.error(None, f"{problem}; {limit}")
        rarest, count = counts.most_common()[-1]
        if count == 1 and counts.total() >= 10 * len(counts):
            row = list(map(cells.text, data.codes[:, place])).index(rarest)
            warn(str(data.error(row, f"only this row has '{rarest[:40]}', which becomes a class")))
        by_number = not any(math.isnan(number_in(text)) for text in counts)
        classes = sorted(counts, key=lambda k: (number_in(k) if by_number else k.casefold(), k))
    if place in data.string_places:
        are_numbers = False
    elif data.separator or not are_numbers:
        are_numbers = _survive_as_numbers(classes)
    return Label(name, tuple(classes), options.keep_case, are_numbers)


def _survive_as_numbers(texts: list[str]) -> bool:
    """Whether JSON would show them just as they are, in any language."""
    if all(map(_WHOLE.fullmatch, texts)):
        return all(abs(int(text)) < EXACT_BELOW for text in texts)
    return all(math.isfinite(number := number_in(text)) and repr(number) == text for text in texts)
