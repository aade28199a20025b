"""The CSV reader that `load`, `fit`, `learn` and `predict` share."""

import gzip
import math

import pytest

from lbmsolve import InputError
from lbmsolve.formats.cells import number_in
from lbmsolve.formats.table import read_table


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
    ("cell", "with_decimal_comma", "without"),
    [
        ("1,234", 1.234, 1234),
        ("0,125", 0.125, 0.125),
        ("1,234.5", 1234.5, 1234.5),
        ("1.234,5", 1234.5, 1234.5),
        ("\u22122e1", -20, -20),
    ],
)
def test_numbers(cell, with_decimal_comma, without):
    assert (number_in(cell), number_in(cell, False)) == (with_decimal_comma, without)
    assert all(math.isnan(number_in(text)) for text in ("inf", "1_0", "1,2,3", ""))
