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


def test_joined_files_lose_their_later_headers(read):
    part = "colour,kind\nred,a\nblue,b\n"
    assert train(read(f"{part}\ufeff{part}"), "kind", epochs=1).classes.tolist() == ["a", "b"]
    assert len(read("x,y\nx,y\nx,x\ny,y\n")) == 3
    assert len(read("0,1\n0,1\n1,0\n")) == 2


def test_a_last_row_of_totals_is_no_example(read):
    assert len(read("firm,n,y\nShell,2,1\nBP,3,1\nTotal,5,2\n")) == 2
    assert len(read(",n,y\n0,2,1\n1,3,1\nTotal,5,2\n")) == 2
    assert len(read("firm,n,y\nShell,2,1\nBP,3,0\nTotal,4,1\n")) == 3
    assert len(read("id,quality\n1,good\n2,poor\n3,average\n")) == 3
    assert len(read("n,quality\n4,average\n2,poor\n6,average\n")) == 3


@pytest.mark.parametrize("title", ["", "Sales, 2024\n"])
@pytest.mark.parametrize("separator", ";\t")
def test_decimal_commas_do_not_part_cells(title, separator, read):
    data = read(title + "a;b\n1,5;2,5\n3,5;4,5\n".replace(";", separator))
    assert (data.names, len(data)) == (["a", "b"], 2)


def test_a_short_row_is_named_among_decimal_commas(read):
    with pytest.raises(InputError, match=":3: 2 cells, but the header has 3"):
        read("a;b;c\n1,5;x;y\n2,5;x\n3,5;x;y\n")


def test_one_column_may_have_decimal_commas(read):
    assert read("weight\n1,25\n4,75\n").cells.words == ["1,25", "4,75"]


def test_a_gap_in_a_table_of_one_column_is_a_row(read):
    assert len(read('x\n5\n""\n\n7\n')) == 3
    assert len(read('x,y\n5,1\n""\n7,0\n')) == 2


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"y": ["yes", "no"] * 19 + ["yse", "no"]}, ":39: only this row has 'yse'"),
        ({"y": ["Cat", "cat", "dog", "dog"] * 10}, "'cat' and 'Cat' under y are different"),
        ({"id": range(40)}, "id is left out"),
    ],
)
def test_training_warns(change, said):
    (warning,) = train({"a": [0, 1] * 20, "y": [0, 1] * 20} | change, "y", epochs=1).warnings
    assert said in warning


def test_predict_warns_of_new_classes():
    model = train({"age": [20.5, 60.5] * 2, "y": [0, 1] * 2}, "y", epochs=1)
    (warning,) = model.predict({"age": [30, None], "y": ["N", "Y"]}).warnings
    assert ":1: the model has no class 'N'" in warning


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
