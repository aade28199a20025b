"""A table's numbers, where only its other cells can tell what 1,234 and 1.234 mean."""

import math
import re

import numpy as np

from lbmsolve.formats.cells import is_ambiguous, number_in
from lbmsolve.formats.table import Table
from lbmsolve.support.arrays import Array

_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+")
_USUAL_MARKS = {",": {"."}, ";": {","}}
_EITHER = "?"


def table_numbers(table: Table) -> Array:
    """The number of each of its words, or NaN."""
    words = table.words
    numbers = np.array([number_in(word) for word in words], float)
    if not any("," in word or word.count(".") > 1 for word in words):
        return numbers
    marks = np.array(list(map(_decimal_mark, words, numbers.tolist())))
    is_unsure = marks == _EITHER
    shown = _marks_shown(table, marks, is_unsure)
    if shown == {","}:
        for code in np.flatnonzero(is_unsure | (marks == ",")).tolist():
            if _MAY_BE_THOUSANDS.fullmatch(words[code]):
                numbers[code] = number_in(words[code].replace(".", ""))
        return numbers
    with_comma = [code for code in np.flatnonzero(is_unsure).tolist() if "," in words[code]]
    settled = shown or _USUAL_MARKS.get(table.separator)
    if settled == {"."}:
        numbers[with_comma] = [number_in(words[code], decimal_comma=False) for code in with_comma]
    elif with_comma and settled != {","}:
        row = int((table.codes == with_comma[0]).any(axis=1).argmax())
        problem = f"the comma in {words[with_comma[0]]} may part thousands or decimals"
        raise table.error(row, f"{problem}: write the number without one")
    return numbers


def _decimal_mark(word: str, number: float) -> str:
    """The one that this cell shows to be in use, if any."""
    if _MAY_BE_THOUSANDS.fullmatch(word):
        return _EITHER if word.count(".") == 1 else ","
    if math.isnan(number):
        return ""
    if is_ambiguous(word):
        return _EITHER
    if word.count(",") == 1 and word.rfind(",") > word.rfind("."):
        return ","
    return "." if "." in word or "," in word else ""


def _marks_shown(table: Table, marks: Array, is_unsure: Array) -> set[str]:
    """By the columns that are in doubt, or failing that by all, unless commas part the cells."""
    is_near = np.zeros(len(marks), bool)
    for column in table.codes.T if is_unsure.any() else ():
        if is_unsure[column].any():
            is_near[column] = True
    shown = {mark for mark in ",." if mark in marks[is_near]}
    if shown or (table.separator == "," and is_unsure.any()):
        return shown
    return {mark for mark in ",." if mark in marks}
