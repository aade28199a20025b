"""What a table's cell means: missing, a truth value, a number, or only its text."""

import math
import re

MISSING_WORDS = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null"])
TRUTH_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r\n]")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_GROUPED_BY_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+,\d*")


def number_in(cell: str, decimal_comma: bool = True) -> float:
    """NaN if it is no finite number. `decimal_comma` settles only cells such as 1,234."""
    if "," in cell:
        if _GROUPED.fullmatch(cell) and not (decimal_comma and is_ambiguous(cell)):
            cell = cell.replace(",", "")
        else:
            cell = cell.replace(".", "") if _GROUPED_BY_POINTS.fullmatch(cell) else cell
            cell = cell.replace(",", ".")
    try:
        number = float(cell if cell.isascii() else cell.replace("\u2212", "-"))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) and "_" not in cell else math.nan


def is_ambiguous(cell: str) -> bool:
    """Whether its comma could part thousands as well as decimals."""
    return cell.count(",") == 1 and "." not in cell and _GROUPED.fullmatch(cell) is not None


def truth_in(cell: str) -> bool | None:
    number = TRUTH_WORDS.get(cell.casefold(), number_in(cell))
    return bool(number) if number in (0, 1) else None


def formula_proof(cell: str) -> str:
    """With a leading quote if a spreadsheet could run it. A number or a lone sign is safe."""
    is_risky = len(cell) > 1 and _FORMULA.match(cell) and math.isnan(number_in(cell))
    return f"'{cell}" if is_risky else cell
