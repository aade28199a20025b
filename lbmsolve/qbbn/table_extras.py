"""What people add to a table of facts or worlds: rows of totals, and columns of remarks or ids."""

import re

import numpy as np

from lbmsolve.formats.table import Table
from lbmsolve.support.arrays import Array

_ONLY_A_TOTAL = r"(?:grand|sub|overall|column)[-_ ]?totals?|totals|gesamtergebnis|total général"
_CERTAIN = re.compile(rf"(?:{_ONLY_A_TOTAL})\W*", re.I)
_LIKELY = re.compile(
    rf"[*(]*(?:(?:{_ONLY_A_TOTAL}|total[ei]?|totaal|gesamt|summe|somme|suma|итого|合计|合計|Σ)"
    r"(?:\W*|[ :(].*)|.* (?:sub)?total:?|(?:sum|average|count) of .*)",
    re.I,
)
# Everyday words, which are suspect only when capitalised or in the last row.
_POSSIBLE = re.compile(r"[*(]*(?:sum|all|overall|average|avg|mean|median|count)[*):.]*", re.I)
_REMARKS = re.compile(
    r"(?:\w+[-_ ])?(?:(?:note|comment|remark|memo|annotation|description)s?|bemerkung(?:en)?"
    r"|anmerkung(?:en)?|kommentare?|commentaires?|remarques?|notas?)(?:[-_ ]?\d+| ?\(.*\))?",
    re.I,
)
_ID = re.compile(
    r"(?:.*[-_ .])?id|#|no\.?|nr\.?|index|idx|unnamed: 0|\.\.\.1|name|date|time(?:stamp)?"
    r"|(?:row|world|case|record|sample|line|run)(?:[-_ .]?(?:id|#|no\.?|nr|num|number|name))?",
    re.I,
)


def is_remarks(title: str) -> bool:
    return _REMARKS.fullmatch(title) is not None


def is_id(title: str) -> bool:
    return _ID.fullmatch(title) is not None


def is_only_a_total(cell: str) -> bool:
    return _CERTAIN.fullmatch(cell) is not None


def total_labels(table: Table, places: list[int]) -> dict[int, list[str]]:
    """By row, the cells in these columns that may label a total."""
    codes = table.codes[:, places]
    last = set(codes[-1:].ravel().tolist())
    suspects = [
        code
        for code, word in enumerate(table.words)
        if _LIKELY.fullmatch(word)
        or (_POSSIBLE.fullmatch(word) and (word.istitle() or code in last))
    ]
    found: Array = np.isin(codes, suspects)
    return {
        row: [table.words[code] for code in codes[row, found[row]]]
        for row in np.flatnonzero(found.any(axis=1)).tolist()
    }
