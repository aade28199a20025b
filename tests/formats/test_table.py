"""The CSV reader that `load`, `fit`, `learn` and `predict` share."""

import gzip
import math

import pytest

from lbmsolve import InputError
from lbmsolve.formats.table import read_table
from lbmsolve.formats.table_dates import date_in, date_text
from lbmsolve.formats.table_numbers import number_in


def read(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(gzip.compress(text.encode()))
    return read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n# a note\n1,x\n2,y\n",
        'a,b\n1,x\n# a note, "with a comma\n#\n2,y\n  # the end',
        "a,b\n#note\n1,x\n#note,\n2,y\n",
        "# saved today\r\nTitle\r\n\r\na;b;\r\n1;x;\r\n;;\r\n# 5;z\r\n2;y\r\n",
        ",a,b\n0,1,x\n1,2,y\n",
        '"","a","b"\n"1",1,"x"\n"2",2,"y"\n',
    ],
)
def test_comments_titles_and_row_names_are_not_data(text, tmp_path):
    table = read(text, tmp_path)
    assert (table.header, table.columns) == (["a", "b"], [["1", "2"], ["x", "y"]])


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("a,b\n#f00,1\n#0f0,2\n", ["#f00", "#0f0"]),
        ('a,b\n"#1",1\n#N/A,2\nx,3\n', ["#1", "#N/A", "x"]),
        ('a,b\n"one\n# two",1\nx,2\n', ["one\n# two", "x"]),
    ],
)
def test_data_that_starts_with_a_hash_is_kept(text, cells, tmp_path):
    assert read(text, tmp_path).columns[0] == cells


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("a,b\n1,x\n\n#2,y\n", 4, "may be a comment or data"),
        ('a,b\n1,x\n2,"y\n3,z\n', 3, "quote is not closed"),
        ("a,b\n# note\n1,x\n1,x\n2\n", 5, "1 cells"),
        ("a,,b\n1,,x\n1,,x\n1,,x\n2,5,y\n", 5, "does not name"),
    ],
)
def test_doubtful_rows_name_their_line(text, line, message, tmp_path):
    with pytest.raises(InputError, match=f":{line}: .*{message}"):
        read(text, tmp_path)


def test_many_distinct_cells_and_very_long_rows(tmp_path):
    numbers = list(map(str, range(100_000)))
    table = read("\n".join(["\t".join(numbers), "\t".join(numbers[::-1])]), tmp_path)
    assert table.header == numbers
    assert [column[0] for column in table.columns] == numbers[::-1]


@pytest.mark.parametrize(
    ("cell", "by_point", "by_comma"),
    [
        ("1,234", 1234, 1.234),
        ("1.234", 1.234, 1234),
        ("0,125", None, 0.125),
        ("1,234.5", 1234.5, None),
        ("1.234,5", None, 1234.5),
        ("12,34,567", 1234567, None),
        ("3 945", 3945, 3945),
        ("1\u202f234,5", None, 1234.5),
        ("1'234.5", 1234.5, None),
        ("-$3945", -3945, -3945),
        ("12,50 €", None, 12.5),
        ("(7)", -7, -7),
        ("7%", 0.07, 0.07),
        ("\u22122e1", -20, -20),
        *((text, None, None) for text in ("inf", "1_0", "1,2,3", "", "1 2", "$", "$5%", "--5")),
    ],
)
def test_numbers(cell, by_point, by_comma):
    found = [number_in(cell, mark) for mark in ".,"]
    assert [None if math.isnan(number) else number for number in found] == [by_point, by_comma]


@pytest.mark.parametrize(
    ("cell", "day_first", "month_first"),
    [
        *(
            (text, "2024-01-31", "2024-01-31")
            for text in ("2024-01-31", "2024/1/31", "31.01.2024", "31 Jan 2024", "Jan 31, 2024")
        ),
        ("1/2/24", "2024-02-01", "2024-01-02"),
        ("31/01/1999", "1999-01-31", None),
        ("1/31/2024 3:05 PM", None, "2024-01-31T15:05:00"),
        ("2024-01-31 12:00+02:00", "2024-01-31T10:00:00", "2024-01-31T10:00:00"),
        *((text, None, None) for text in ("1.2.10", "2024-13-01", "1/2/55", "May", "2019-20")),
    ],
)
def test_dates(cell, day_first, month_first):
    found = [date_in(cell, order) for order in ("dmy", "mdy")]
    assert [None if math.isnan(day) else date_text(day) for day in found] == [
        day_first,
        month_first,
    ]


def test_joined_files_lose_their_later_headers(tmp_path):
    assert read('a,b\n1,x\n\ufeff"A",B\n2,y\n', tmp_path).columns == [["1", "2"], ["x", "y"]]
