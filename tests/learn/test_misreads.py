"""Tables and models that could be misread without a word."""

import json
import zipfile

import numpy as np
import pytest

from lbmsolve import InputError, load_model, train
from lbmsolve.learn.data import load_data
from tests.command import lbmsolve


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_text(text)
        return load_data(tmp_path / "t.csv")

    return read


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
        ("a;b\n1.234;x,y\n2;1\n", [1.234, 2]),
        ("a;b\n1.234;1,2\n0.5;1\n", [1.234, 0.5]),
        ('a,b\n"1,234",0\n"0,5",1\n', [1.234, 0.5]),
        ('a,b\n"1,234","1,2"\n5,1\n', [1234, 5]),
    ],
)
def test_other_cells_settle_the_decimal_mark(text, wanted, read):
    data = read(text)
    assert data.numbers[data.codes[:, 0]].tolist() == wanted


def test_cells_that_disagree_settle_nothing(read):
    with pytest.raises(InputError, match=r":4: the comma in 1,234"):
        read("a;b\n0,5;0\n0.5;0\n1,234;0\n")


def test_joined_files_lose_their_later_headers(read):
    part = "colour,kind\nred,a\nblue,b\n"
    assert train(read(f"{part}\ufeff{part}"), "kind", epochs=1).classes.tolist() == ["a", "b"]
    assert len(read("x,y\nx,y\nx,x\ny,y\n")) == 3
    assert len(read("0,1\n0,1\n1,0\n")) == 2


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"y": ["yes", "no"] * 19 + ["yse", "no"]}, ":39: only this row has 'yse'"),
        ({"y": ["1.1", "1.10", "2", "2"] * 10}, "'1.1' and '1.10' under y are read as one"),
        ({"id": range(40)}, "id counts the rows"),
    ],
)
def test_training_warns(change, said):
    (warning,) = train({"a": [0, 1] * 20, "y": [0, 1] * 20} | change, "y", epochs=1).warnings
    assert said in warning


def test_predict_warns_of_new_gaps_and_classes():
    model = train({"age": [20.5, 60.5] * 2, "b": [0, 1, None, 1], "y": [0, 1] * 2}, "y", epochs=1)
    gap, label = model.predict({"age": [30, None], "b": [None, 1], "y": ["N", "Y"]}).warnings
    assert ":2: age is missing in 1 of the rows" in gap
    assert ":1: the model has no class 'N'" in label


def test_a_generative_machine_warns_of_new_categories(tmp_path):
    train({"colour": ["red", "blue"]}, epochs=1).save(tmp_path / "m.npz")
    done = lbmsolve("predict", tmp_path / "m.npz", "-", stdin="colour\ngreen\n")
    assert "such as 'green'" in done.stderr


def test_models_that_swell_are_refused(tmp_path):
    path = tmp_path / "m.npz"
    description = {"features": [["a", "", ""]], "definitions": [], "keep_case": False}
    description |= {"label": None, "rule_count": 0}

    def save(units, kind):
        layer, model = np.zeros((1, units), kind), json.dumps(description)
        arrays = {"matrix": layer, "class_links": layer, "visible_bias": [0], "class_bias": [0]}
        np.savez_compressed(path, version=1, model=model, **arrays)

    save(2, float)
    assert load_model(path).free_energy({"a": [1]}) == pytest.approx([-2 * np.log(2)])
    for units, kind, said in (
        (2, complex, "not real numbers"),
        (20_000, np.int8, "limit of 10,000 units"),
        (2_000_000, float, "unpacks past the limit"),
    ):
        save(units, kind)
        with pytest.raises(InputError, match=said):
            load_model(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("version.npy", "")
    with pytest.raises(InputError, match=r"wrote$"):
        load_model(path)
