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
_YEAR = r"[12]\d{3}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_DAY_OF_MONTH = r"\d\d?(?:st|nd|rd|th|\.)?"
# Here any year will do, since databases write 9999-12-31 for "no end".
_YEAR_FIRST = re.compile(rf"[1-9]\d{{3}}([-/.])(?:(\d\d?)|{_MONTH})\1\d\d?{_TIME}", re.I)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/]|\. ?)(\d\d?)\2({_YEAR}|\d\d)({_TIME})")
_MONTH_NAMED = re.compile(
    rf"{_WEEKDAY}({_DAY_OF_MONTH}[-/ ]?{_MONTH}|{_MONTH}[- ]{_DAY_OF_MONTH}(?=\D)),?[-/ ]?"
    rf"({_YEAR}|\d\d)({_TIME})",
    re.I,
)
_WHOLE_MONTH = re.compile(rf"{_YEAR}-(\d\d)|(?:(\d\d)/|{_MONTH}[- ]){_YEAR}", re.I)


def date_in(cell: str, order: str = "dmy") -> float:
    """NaN if, in this order of day and month, it is no date."""
    try:
        if found := _YEAR_FIRST.fullmatch(cell):
            return _days(cell, found[2])
        if found := _YEAR_LAST.fullmatch(cell):
            day, separator, month, year, time = found.groups()
            if separator == "." and len(day + month + year) < 6:
                return math.nan  # A version number.
            if order == "mdy" and "." not in separator:
                day, month = month, day
            return _days(f"{_full_year(year)}-{month:0>2}-{day:0>2}{time}", month)
        if found := _MONTH_NAMED.fullmatch(cell):
            return _days(f"{re.sub('[-/]', ' ', found[1])} {_full_year(found[2])}{found[3]}")
        if found := _WHOLE_MONTH.fullmatch(cell):
            return _days(cell, found[1] or found[2])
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
            # It would take GMT+3 for three hours behind, as POSIX does.
            moment = parser.parse(re.sub(r"(?:GMT|UTC)(?=[-+])", "", text), default=_START)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _START) / _DAY
