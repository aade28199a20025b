"""The one reader of numbers in tables: 1,234.5 or 1.234,5, 3 945, $3945, (12.50) and 25%.

A cell is read alone, under a stated decimal mark. Cells such as 1,234 are numbers under both.
"""

import math
import re

DECIMAL_MARKS = (".", ",")

_CURRENCY = (
    r"[A-Z]{0,2}[$¢-¥֏৳฿៛₠-⃀﷼＄￡￥]|(?:[kK]r|Rs|Fr|руб)\.?|zł|Kč|Ft|[円元원]|USD|EUR|GBP|CHF|JPY"
    r"|CAD|AUD|NZD|CNY|HKD|SGD|KRW|INR|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|BRL|MXN|ZAR|AED"
)
# As accountants write a negative amount, with its currency inside the brackets or outside.
_BRACKETED = re.compile(rf"((?:{_CURRENCY})?)\s*\((.*)\)(\s*(?:{_CURRENCY}|%)?)")
_AFFIXED = re.compile(
    rf"([-+]?)\s*(?:({_CURRENCY})\s*([-+]?))?([\d.,].*?)\s*({_CURRENCY}|%)?", re.DOTALL
)
_SIGN = re.compile(r"[^-+.,\d]")
_LONGEST = 1000


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{thousands}'’\s]\d{{3}})+"
    in_lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (thousands == ",")
    fraction = rf"(?:[{decimal}](\d*))?"
    return re.compile(rf"(?:({in_threes}{in_lakhs})|(\d*)){fraction}([eE][-+]?\d+)?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}


def split_number(cell: str, decimal: str) -> tuple[str, str] | None:
    """The number as `float` and `Decimal` read it, and its currency or percent sign, if any."""
    cell, is_negative = cell.replace("\u2212", "-"), False
    if len(cell) > _LONGEST:
        return None
    if "(" in cell and (bracketed := _BRACKETED.fullmatch(cell)):
        cell, is_negative = "".join(bracketed.groups()), True
    if not (affixed := _AFFIXED.fullmatch(cell)):
        return None
    sign, before, late_sign, digits, after = affixed.groups("")
    if not (parts := _DIGITS[decimal].fullmatch(digits)):
        return None
    grouped, whole, fraction, exponent = parts.groups("")
    sign, whole = "-" * is_negative + sign + late_sign, whole or re.sub(r"\D", "", grouped)
    if len(sign) > 1 or not whole + fraction or (after and (before or exponent)):
        return None
    return f"{sign}{whole}.{fraction}{'e-2' if after == '%' else exponent}", before or after


def unit_in(cell: str) -> str:
    """The currency or percent sign of a number, if it has one."""
    if _SIGN.search(cell):
        for decimal in DECIMAL_MARKS:
            if found := split_number(cell, decimal):
                return found[1]
    return ""


def number_in(cell: str, decimal: str = ".") -> float:
    """NaN if, with this decimal mark, it is no finite number."""
    try:
        # Most cells are plain, and this is ten times as fast.
        number = math.nan if "_" in cell else float(cell)
        if decimal == "," and "." in cell:
            raise ValueError
    except ValueError:
        number = float(found[0]) if (found := split_number(cell, decimal)) else math.nan
    return number if math.isfinite(number) else math.nan
