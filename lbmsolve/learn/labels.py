"""The label column: its classes, and the propositions that name them in rules."""

from dataclasses import dataclass

import numpy as np

from lbmsolve.formats.cells import number_in, truth_in
from lbmsolve.learn.data import MISSING, Data, number_text
from lbmsolve.learn.features import Warn, spellings
from lbmsolve.logic.names import quoted
from lbmsolve.support.arrays import Array

MAX_CLASSES = 1000
NO_LABEL, UNKNOWN_CLASS = -1, -2


@dataclass(frozen=True)
class Label:
    column: str
    classes: tuple[str, ...]
    keep_case: bool = False

    @property
    def is_boolean(self) -> bool:
        return list(map(truth_in, self.classes)) == [False, True]

    def class_of(self, text: str) -> int:
        """UNKNOWN_CLASS if it is none of them."""
        if self.is_boolean:
            return UNKNOWN_CLASS if (truth := truth_in(text)) is None else int(truth)
        if not np.isnan(number := number_in(text)):
            text = number_text(number) if text not in self.classes else text
        for fold in (str,) if self.keep_case else (str, str.casefold):
            if fold(text) in (names := list(map(fold, self.classes))):
                return names.index(fold(text))
        return UNKNOWN_CLASS

    def literal(self, index: int) -> str:
        """The class as a rule writes it."""
        if self.is_boolean:
            return "~" * (1 - index) + quoted(self.column)
        return quoted(f"{self.column}={self.classes[index]}")

    def targets(self, data: Data) -> Array:
        """Each row's class, NO_LABEL or UNKNOWN_CLASS."""
        distinct, places = np.unique(data.codes[:, data.place(self.column)], return_inverse=True)
        found = [
            NO_LABEL if data.truths[code] == MISSING else self.class_of(data.text(code))
            for code in distinct.tolist()
        ]
        return np.array(found, np.int64)[places]


def infer_label(data: Data, column: str, keep_case: bool, warn: Warn) -> Label:
    place = data.place(column)
    name, codes = data.names[place], np.unique(data.codes[:, place])
    codes = codes[data.truths[codes] != MISSING]
    if set(data.truths[codes].tolist()) == {0, 1}:
        written = {int(data.truths[code]): data.text(code) for code in codes[::-1]}
        return Label(name, (written[0], written[1]))
    counts = spellings(data, place, keep_case, warn)
    if len(counts) < 2:
        raise data.error(None, f"the label {quoted(name)} needs at least two classes")
    if len(counts) > min(MAX_CLASSES, max(20, counts.total() / 3)):
        problem = f"the label {quoted(name)} has {len(counts):,} values in {len(data):,} rows"
        limit = f"it must hold classes, at most {MAX_CLASSES:,}, and not amounts or names"
        raise data.error(None, f"{problem}; {limit}")
    rarest, count = counts.most_common()[-1]
    if count == 1 and counts.total() >= 10 * len(counts):
        row = [data.text(code) for code in data.codes[:, place].tolist()].index(rarest)
        warn(str(data.error(row, f"only this row has '{rarest[:40]}', which becomes a class")))
    are_numbers = not np.isnan(data.numbers[codes]).any()
    return Label(name, tuple(sorted(counts, key=float if are_numbers else str.casefold)), keep_case)
