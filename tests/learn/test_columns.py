"""Labels come back as typed, and a cell means the same in whatever file it arrives."""

import csv
import datetime
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from lbmsolve import InputError, LBMClassifier, cross_validate, load_model, parse_lbm, train
from lbmsolve.formats.table_dates import date_in
from lbmsolve.learn.columns import infer_column
from lbmsolve.learn.data import load_data
from tests.command import lbmsolve

AMOUNTS = np.random.default_rng(0).integers(500, 9000, 200).tolist()


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "t.csv").write_text(text)
        return tmp_path / "t.csv"

    return saved


@pytest.fixture
def trained(saved, tmp_path):
    """On whether an amount is above 4,500, and through a model file."""

    def trained(write, separator=";", **options):
        rows = "".join(f"{write(n)}{separator}{'ab'[n > 4500]}\n" for n in AMOUNTS)
        train(saved(f"x{separator}y\n{rows}"), "y", **options).save(tmp_path / "m.npz")
        return load_model(tmp_path / "m.npz")

    return trained


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "010"],
        ["9007199254740993", "12345678901234567890", "1E5"],
        ["9007199254740993", "9007199254740992"],
        ["250.1", "250.10", "401.9"],
        ["1", "1.0", "2"],
        ["0", "1", "01"],
        ["NA", "EU", "AS"],
        ["NA", "NO"],
        ["AA", "Aa", "aa"],
        ["5 ft  2'", "5 ft 2'", '5 ft 2"'],
    ],
)
def test_labels_come_back_as_typed(labels, saved, tmp_path):
    columns = {"x": [f"kind {n}" for n in range(len(labels))] * 10, "y": labels * 10}
    for table in (columns, saved(pd.DataFrame(columns).to_csv(index=False))):
        train(table, "y").save(tmp_path / "m.npz")
        found = load_model(tmp_path / "m.npz").predict(table)
        assert (found.labels.tolist(), found.accuracy) == (columns["y"], 1)


@pytest.mark.parametrize("labels", [[3, 20], [0.5, 2.0], [2**53 + 1, 2**53], ["3", "20"]])
def test_labels_from_python_keep_their_type(labels):
    table = {"x": [0, 1] * 10, "y": labels * 10}
    assert list(map(repr, train(table, "y").predict(table).labels.tolist())) == list(
        map(repr, table["y"])
    )


def test_na_among_numbers_or_truth_values_is_no_label(saved):
    for one, other in (("yes", "no"), ("2", "5")):
        model = train(saved("x,y\n" + f"0,{one}\n1,{other}\n1,NA\n" * 5), "y", epochs=1)
        assert len(model.classes) == 2


@pytest.mark.parametrize(
    "values",
    [
        ["AA", "Aa", "aa"],
        ["7", "07", "007"],
        ["250.1", "250.10", "401.9"],
        ["9007199254740993", "9007199254740992", "5"],
        ["NA", "", "EU"],
        ["5'", '5"', "5"],
    ],
)
def test_categories_stay_apart(values, saved):
    table = pd.DataFrame({"x": values * 20, "y": ["sick", "carrier", "well"] * 20})
    assert cross_validate(saved(table.to_csv(index=False)), "y", 5).accuracy == 1


def test_another_letter_case_matches_only_where_case_has_no_meaning():
    table = {"colour": ["red", "blue"] * 9, "gene": ["Aa", "aa", "bb"] * 6, "y": [1, 0] * 9}
    found = train(table, "y").predict({"colour": ["RED", "Blue"], "gene": ["aa", "BB"]})
    assert found.labels.tolist() == [1, 0]
    assert found.warnings == ["gene has values that training did not meet, such as 'BB'"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("a\tb\n1,234\t0\n1,234,567\t1\n", [1234, 1234567]),
        ("a\tb\n1,234\t0\n2,000.5\t1\n", [1234, 2000.5]),
        ("a\tb\n1,234\t0\n0,5\t1\n", [1.234, 0.5]),
        ("a;b\n1,234\t;0\n0.5;1\n", [1234, 0.5]),
        ("a;b\n1,234;0\n5;1\n", [1.234, 5]),
        ("a;b\n1.234;0,5\n987;1\n", [1234, 987]),
        ("a;b\n1.234;0\n1.234.567;1\n", [1234, 1234567]),
        ("a;b\n1.234;1,2\n0.5;1\n", [1.234, 0.5]),
        ("a,b\n1.234,0\n2,1\n", [1.234, 2]),
        ('a,b\n"1,234",0\n"0,5",1\n', [1.234, 0.5]),
        ('a,b\n"$1,234",0\n$950,1\n', [1234, 950]),
    ],
)
def test_training_finds_the_decimal_mark(text, wanted, saved):
    data = load_data(saved(text))
    column = infer_column(data, "a", print)
    assert column.values(data, slice(None), column.check(data)).tolist() == wanted


@pytest.mark.parametrize(
    "text",
    [
        "a;y\n2.768;0\n628;1\n",
        "a,y\n2.768,0\n628,1\n",
        "a;y\n2,768;0\n628;1\n",
        "a;y\n2.768;0\n4.946;1\n",
        "a;y\n1,234;0\n0,5;1\n0.5;0\n",
    ],
)
def test_training_does_not_guess_the_decimal_mark(text, saved):
    with pytest.raises(InputError, match=r":2: .* is ambiguous.*--decimal"):
        train(saved(text), "y")


@pytest.mark.parametrize("others", ["", "1.200.000;c\n", "0.5;c\n"])
@pytest.mark.parametrize("write", [str, float])
def test_a_mark_that_training_never_met_is_asked_for(write, others, trained, saved):
    model = trained(write)
    with pytest.raises(InputError, match="--decimal"):
        model.predict(saved(f"x;name\n8.000;a\n2.000;b\n{others}"))
    table = saved("x;name\n8.000;a\n2.000;b\n")
    assert model.predict(table, decimal=",").labels.tolist() == ["b", "a"]
    assert model.predict(table, decimal=".").labels.tolist() == ["a", "a"]


@pytest.mark.parametrize("write", [str, float])
def test_cents_do_not_make_thousands_decimals(write):
    model = train({"x": [write(n + 0.25) for n in AMOUNTS], "y": [n > 4500 for n in AMOUNTS]}, "y")
    assert model.predict({"x": ["8000.5", "20.25"]}).labels.tolist() == [1, 0]
    with pytest.raises(InputError, match="--decimal"):
        model.predict({"x": ["8.000"]})


@pytest.mark.parametrize(
    ("scale", "text"),
    [
        (1, 'x\n"1,250"\n"8,750"\n'),
        (1, "x;a\n1.250;0,5\n8.750;1\n"),
        (1000, "x;a\n1,250;1\n8,750;1\n"),
        (1000, "x\n1.250\n8.750\n"),
        (1000, 'x\n"0,750"\n"8,750"\n'),
    ],
)
def test_a_first_version_model_reads_its_own_notation(scale, text, saved, tmp_path):
    path = tmp_path / "m.npz"
    train({"x": np.array(AMOUNTS) / scale, "y": [n > 4500 for n in AMOUNTS]}, "y").save(path)
    arrays = dict(np.load(path))
    stored = json.loads(arrays["model"].item()) | {"label": ["y", ["0", "1"], False]}
    np.savez(path, **arrays | {"version": 1, "model": json.dumps(stored)})
    assert load_model(path).predict(saved(text)).labels.tolist() == [0, 1]
    with pytest.raises(InputError, match="--decimal"):
        load_model(path).predict(saved("x\n8.000\n" if scale == 1 else 'x\n"8,000"\n'))


def test_dates_keep_their_month_and_their_zone():
    assert np.isnan(date_in("2024-13-01"))
    assert date_in("2024-01-31 12:00 GMT+3") == date_in("2024-01-31T09:00Z")
    assert date_in("Wed, 31st Jan 2024") == date_in("2024-01-31")
    assert date_in("Jan 2024") == date_in("2024-01") == date_in("2024-01-01")


def test_the_model_remembers_the_mark(trained, saved):
    model = trained(lambda n: f"{n // 1000},{n % 1000:03}")
    for text in ('x,name\n"1,250",a\n"8,750",b\n', "x;name\n1,250;a\n8,750;b\n", "x\n1.25\n8.75\n"):
        assert model.predict(saved(text)).labels.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="is ambiguous"):
        model.predict(saved("x\n1.250\n"))
    model = trained(lambda n: f"{n:,}".replace(",", "."), decimal=",")
    assert model.predict(saved("x\n700\n7.500\n")).labels.tolist() == ["a", "b"]


def test_a_mark_that_was_only_assumed_is_not_trusted_against_the_cells(trained, saved):
    model = trained(lambda n: f"{max(n, 1000) / 1000:.3f}", ",")
    assert model.predict(saved("x\n1.5\n7.500\n")).labels.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="train with --decimal"):
        model.predict(saved("x\n700\n"))


def day(number):
    return datetime.date(2000, 1, 1) + datetime.timedelta(number)


@pytest.mark.parametrize(
    "write",
    [
        lambda n: f"{n:,}".replace(",", " "),
        lambda n: f"${n}",
        lambda n: f"{n:,}.50 €",
        lambda n: f"{n / 100}%",
        day,
        lambda n: f"{day(n):%d/%m/%Y}",
        lambda n: f"{day(n):%m/%d/%Y} 12:30",
        lambda n: f"{day(n):%b %d, %Y}",
        lambda n: f"{day(n):%A, %B %d, %Y}",
        lambda n: f"{day(n):%d%b%Y}",
        lambda n: f"{day(n):%Y-%b-%d}",
        lambda n: f"{day(n):%d. %m. %Y}",
        lambda n: f"{day(n):%b %Y}",
        lambda n: f"{day(n):%m/%Y}",
        lambda n: day(n) if n < 5000 else "9999-12-31",
        lambda n: f"$({9500 - n:,}.00)",
        lambda n: f"SEK {n}",
        lambda n: f"Rs. {n}",
    ],
)
def test_amounts_and_dates_are_ordered(write, trained, saved):
    model = trained(write)
    table = saved("x;name\n" + "".join(f"{write(n)};a\n" for n in (700, 3654, 5481, 8999)))
    assert model.predict(table).labels.tolist() == list("aabb")


@pytest.mark.parametrize(
    ("write", "cells", "message"),
    [
        (lambda n: f"${n}", "€5", "in \\$"),
        (lambda n: f"{n / 100}%", "25", "in %"),
        (day, "1/2/2010", "--dates"),
        (day, "40000", "not a date"),
        (lambda n: f"{day(n):%d/%m/%Y}", "1/2/2010\n1/31/2010", "--dates"),
    ],
)
def test_cells_unlike_their_column_are_refused(write, cells, message, trained, saved):
    model = trained(write)
    with pytest.raises(InputError, match=message):
        model.predict(saved(f"x\n{cells}\n"))


@pytest.mark.parametrize("kind", ["datetime64[us]", "datetime64[ns]", "datetime64[s, UTC]", object])
def test_a_frames_dates_are_ordered_and_rules_can_name_them(kind, saved):
    dates = pd.Series([*map(day, AMOUNTS), None]).astype(kind)
    frame = pd.DataFrame({"x": dates, "y": [n > 4500 for n in [*AMOUNTS, 0]]})
    model = train(frame, "y", rules=parse_lbm(f'y <-> "x>{day(4500)}"'))
    assert model.predict(saved(f"x\n{day(4500)}\n{day(4501)}\n")).labels.tolist() == [0, 1]
    assert '"x>2012-04-27"' in model.extract(frame).text


@pytest.mark.parametrize("name", ["id", "ticket"])
@pytest.mark.parametrize("gap", [1, 3])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_row_numbers_are_left_out_unless_asked_for(name, gap, is_shuffled):
    rng = np.random.default_rng(0)
    ids = 1000 + rng.integers(1, gap + 1, 100).cumsum()
    table = pd.DataFrame({name: ids, "coin": rng.integers(2, size=100), "y": np.arange(100) // 50})
    table = table.sample(frac=1, random_state=0) if is_shuffled else table
    assert cross_validate(table, "y", 5).accuracy < 0.65
    assert cross_validate(table, "y", 5, use=[name]).accuracy > 0.95
    assert cross_validate(table, "y", 5, rules=parse_lbm(f'"{name}>0" -> y')).accuracy > 0.9
    with pytest.warns(UserWarning, match="left out"):
        LBMClassifier().fit(table[[name, "coin"]], table.y)


@pytest.mark.parametrize(
    ("name", "ids"), [("order_no", np.arange(100) ** 3), ("account", 10**17 + np.arange(100))]
)
def test_sparse_and_long_ids_are_left_out(name, ids):
    table = {name: ids, "week_no": np.arange(100) % 50, "y": np.arange(100) // 50}
    assert list(train(table, "y", epochs=1).encoding.by_column) == ["week_no"]


def test_an_empty_column_may_later_hold_anything():
    model = train({"x": [0, 1] * 9, "notes": [None] * 18, "y": [0, 1] * 9}, "y")
    assert model.predict({"x": [1], "notes": ["call back"]}).labels.tolist() == [1]


def test_durations_as_objects_are_ordered():
    table = {"x": [*map(datetime.timedelta, AMOUNTS), None], "y": [n > 4500 for n in [*AMOUNTS, 0]]}
    new = {"x": np.array([700, 8999], "timedelta64[D]")}
    assert train(table, "y").predict(new).labels.tolist() == [0, 1]


def test_a_sparse_matrix_may_be_a_dict():
    data = load_data(sparse.dok_array([[0, 3], [2, 0]]))
    assert data.cells.values[data.codes].tolist() == [[0, 3], [2, 0]]


def test_sorted_measurements_are_no_ids():
    amounts = np.unique(AMOUNTS)
    table = {"income": amounts, "coin": amounts % 2, "y": amounts > 4500}
    assert cross_validate(table, "y", 5).accuracy > 0.95


@pytest.mark.parametrize(("first", "last"), [(980, 1000), (0, 8), (400, 415)])
def test_thresholds_isolate_a_rare_class(first, last):
    x = np.arange(1000)
    table = {"x": 1.5 * x, "noise": np.random.default_rng(0).random(1000)}
    table["y"] = np.where((first <= x) & (x < last), "fraud", "ok")
    assert train(table, "y").predict(table).accuracy == 1
    recall = cross_validate(table, "y", 5).recall
    assert recall["fraud"] > 0.8 and recall["ok"] > 0.99


def test_duplicate_entries_of_a_sparse_matrix_add_up():
    dense, y = np.array([[400], [150]] * 10), [1, 0] * 10
    doubled = sparse.csr_array(([200, 200, 150] * 10, [0] * 30, np.cumsum([0, *[2, 1] * 10])))
    assert LBMClassifier().fit(dense, y).predict(doubled).tolist() == y
    assert doubled.nnz == 30


def test_predict_carries_ids_through_and_protects_text(saved, tmp_path):
    labels, ids = ["007", "=1+1", "250.1", "MAR1"], ["0012", "17", "@a", "12345678901234567"]
    rows = "".join(f"{n},kind {y},{y}\n" for n, y in zip(ids, labels, strict=True))
    train(saved(f"id,x,y\n{rows * 5}"), "y").save(tmp_path / "m.npz")
    command = ["predict", tmp_path / "m.npz", saved(f"id,x,y\n{rows}"), "--keep", "id"]
    found = [row[:2] for row in csv.reader(lbmsolve(*command).stdout.splitlines())]
    assert found == [
        ["id", "y"],
        ["'0012", "'007"],
        ["17", "'=1+1"],
        ["'@a", "250.1"],
        ["'12345678901234567", "'MAR1"],
    ]
    report = json.loads(lbmsolve(*command, "--json").stdout)
    assert (report["kept"], report["predictions"]) == ({"id": ids}, labels)
