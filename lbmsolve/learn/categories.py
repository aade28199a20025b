"""A column's categories, which are text: counting them, and finding a cell among them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from lbmsolve.formats.table_numbers import number_in
from lbmsolve.learn.columns import Warn
from lbmsolve.learn.data import Data
from lbmsolve.logic.names import quoted

# How pandas writes whole numbers once their column has a gap.
_WHOLE_FLOAT = re.compile(r"-?\d+\.0")


class Categories:
    """A spelling that training did not meet is matched only if one category alone fits it."""

    def __init__(self, texts: Sequence[str], keep_case: bool, as_typed: bool) -> None:
        self._exact = {text: index for index, text in enumerate(texts)}
        self._folded = {text.casefold(): index for index, text in enumerate(texts)}
        if keep_case or len(self._folded) < len(self._exact):
            self._folded = {}  # Letter case has a meaning here.
        self._as_typed, self._numbers = as_typed, dict[float, int | None]()
        for index, number in enumerate(map(number_in, texts)):
            self._numbers[number] = None if number in self._numbers else index

    def find(self, text: str, is_number: bool = False) -> int | None:
        """`is_number` says that the cell came from Python as a number, and so has no spelling."""
        index = self._exact.get(text, self._folded.get(text.casefold()))
        if index is None and (is_number or not self._as_typed or _WHOLE_FLOAT.fullmatch(text)):
            number = number_in(text)
            number = number_in(text, ",") if math.isnan(number) else number
            return None if math.isnan(number) else self._numbers.get(number)
        return index


def count_categories(
    data: Data, name: str, text_of: Callable[[int], str | None], merge_case: bool, warn: Warn
) -> Counter[str]:
    """`text_of` gives a code's category, or None. Merged ones take their commonest spelling."""
    written, merged = Counter[str](), Counter[str]()
    codes, counts = np.unique(data.column(name), return_counts=True)
    for text, count in zip(map(text_of, codes.tolist()), counts.tolist(), strict=True):
        if text is not None:
            written[text] += count
    usual: dict[str, str] = {}
    for text, count in written.most_common():
        merged[usual.setdefault(text.casefold(), text)] += count
    if not merge_case and (twin := next((text for text in written if text not in merged), None)):
        pair = f"'{twin[:40]}' and '{usual[twin.casefold()][:40]}' under {quoted(name)}"
        warn(f"{pair} are different values; --merge-case joins them")
    return merged if merge_case else written
