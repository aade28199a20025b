"""Dates in tables, as days since 1970. A time of day is the fraction, in UTC if it has a zone."""

import math
import re
import warnings
from datetime import UTC, datetime, timedelta

# Day first and month first. Cells such as 1/2/2024 are dates under both.
DATE_ORDERS = ("dmy", "mdy")

_START, _DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)
_TIME = r"(?:(?:,? +|T)\d\d?:\d\d[\w :.+-]{0,30})?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = re.compile(rf"[12]\d{{3}}(?:([-/.])\d\d?\1\d\d?{_TIME}|-\d\d)")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2([12]\d{{3}}|\d\d)({_TIME})")
_MONTH_NAMED = re.compile(
    rf"(\d\d?\.?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ]([12]\d{{3}}|\d\d)({_TIME})", re.I
)


def date_in(cell: str, order: str = "dmy") -> float:
    """NaN if, in this order of day and month, it is no date."""
    try:
        if _YEAR_FIRST.fullmatch(cell):
            return _days(cell if len(cell) > 7 else f"{cell}-01")
        if found := _YEAR_LAST.fullmatch(cell):
            day, separator, month, year, time = found.groups()
            if separator == "." and len(day + month + year) < 6:
                return math.nan  # A version number.
            if order == "mdy" and separator != ".":
                day, month = month, day
            return _days(f"{_full_year(year)}-{month:0>2}-{day:0>2}{time}", month)
        if found := _MONTH_NAMED.fullmatch(cell):
            return _days(f"{found[1].replace('-', ' ')} {_full_year(found[2])}{found[3]}")
    except (ValueError, OverflowError, Warning):
        pass
    return math.nan


def date_text(days: float) -> str:
    moment = (_START + days * _DAY).replace(tzinfo=None)
    return moment.isoformat().removesuffix("T00:00:00")


def _full_year(year: str) -> str:
    if len(year) == 2 and "40" <= year < "70":
        raise ValueError("the century is in doubt")
    return year if len(year) == 4 else ("20" if year < "40" else "19") + year


def _days(text: str, month: str | None = None) -> float:
    """The patterns above come first, since dateutil would make a date of almost anything."""
    if month and int(month) > 12:
        raise ValueError("no such month")
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        from dateutil import parser

        with warnings.catch_warnings(action="error"):  # It only warns of an unknown time zone.
            moment = parser.parse(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _START) / _DAY
