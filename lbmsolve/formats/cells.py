"""Cells that are missing or truth values, and text that a spreadsheet must leave alone."""

import re

# Among text, the second kind may be real values, as NA is for North America.
BLANK_WORDS = frozenset(["", "?", "n/a", "#n/a"])
MISSING_WORDS = BLANK_WORDS | {"na", "nan", "null"}

_TRUTH_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_ZERO_OR_ONE = re.compile(r"\+?(1)(?:[.,]0*)?(?:e[-+]?0+)?|[-+]?0(?:[.,]0*)?(?:e[-+]?0+)?", re.I)
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r\n]")
_SIGNED_NUMBER = re.compile(r"[-+]\d*\.?\d+(?:e[-+]?\d+)?", re.I)
# What a spreadsheet would take for a number, a date or a truth value, or strip a quote from.
_NOT_PLAIN = re.compile(r"\s*'|([-+\d\s.,:/%$()e]+|true|false|[a-z]{3}[- ]?\d{1,4})\Z", re.I)


def truth_in(cell: str) -> bool | None:
    if digit := _ZERO_OR_ONE.fullmatch(cell):
        return bool(digit[1])
    return _TRUTH_WORDS.get(cell.casefold())


def formula_proof(cell: str) -> str:
    """With a leading quote if a spreadsheet could run it. A number or a lone sign is safe."""
    is_risky = len(cell) > 1 and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_risky else cell


def kept_as_text(cell: str) -> str:
    """With a leading quote if a spreadsheet could run it, or turn it into something else."""
    return f"'{cell}" if _NOT_PLAIN.match(cell) else formula_proof(cell)
