"""`learn` and `predict` on tables and models as people have them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from lbmsolve import InputError, UsageError, load_model, parse_lbm, train
from tests.command import lbmsolve, start
from tests.waiting import TIMEOUT, Terminal

LOANS, RULES = (Path(__file__).parents[2] / f"instances/loans.{kind}" for kind in ("csv", "lbm"))
TEXT = LOANS.read_text()


@pytest.fixture(scope="module")
def model():
    return train(LOANS, "repaid", rules=RULES)


def reordered(text):
    return "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeffLoans\r\n\r\n" + text.replace(",", ";").replace(".", ",") + ";;\r\n",
        lambda text: text.replace(",", "\t").replace("\nnone", "\n# no job\n\nnone"),
        lambda text: text.upper().replace(",,", ",N/A,"),
        lambda text: text.replace("yes", "TRUE").replace("no,", "0,").replace("retired", "Retired"),
        reordered,
    ],
)
def test_a_table_saved_another_way_gives_the_same_model(resave, model, tmp_path):
    (tmp_path / "t").write_bytes(gzip.compress(resave(TEXT).encode()))
    clean = model.predict(LOANS)
    for found in (
        train(tmp_path / "t", "repaid", rules=RULES).predict(LOANS),
        model.predict(tmp_path / "t"),
    ):
        assert found.accuracy == clean.accuracy
        assert (found.probabilities == clean.probabilities).all()


def test_a_data_frame_gives_the_same_model(model):
    frame = pytest.importorskip("pandas").read_csv(LOANS)
    for rows in (frame, frame.convert_dtypes()):
        found = train(rows, "repaid", rules=RULES).predict(rows)
        assert (found.probabilities == model.predict(LOANS).probabilities).all()


def test_columns_become_propositions():
    rows = {"n": [1, 2, 3, None] * 10, "f": [0.5, 2.5] * 20, "b": ["Yes", "no", "", "1"] * 10}
    rows |= {"id": [f"row {n}" for n in range(40)], "c": list("aAbb") * 10, "y": [0, 1] * 20}
    model = train(rows, "y", rules=parse_lbm('"f<1" & "c=z" -> y\nb -> "n=2"'), epochs=1)
    assert (
        " ".join(model.encoding.names)
        == "b b=? c=A c=a c=b f>=2 n=1 n=2 n=3 n=? n>=2 n>=2.5 f<1 c=z"
    )
    for said in (
        "--merge-case joins",
        "id is left out",
        'no row has "c=z"',
        "says nothing about y",
    ):
        assert any(said in warning for warning in model.warnings)
    assert "c=A" not in train(rows, "y", merge_case=True, epochs=1).encoding.names


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("a,yy\n0,1\n", 1, "no column y; did you mean yy"),
        ("a y\n0 1\n", 1, "parted by commas"),
        ("a,y\n", 1, "no rows"),
        ("y\n0\n1\n", 1, "no column to learn from"),
        ("a,a,y\n0,1,0\n", 1, "two columns"),
        ("a,y\n0,x\n1,x\n", 1, "two classes"),
        ("a,y\n0,1\n1,1\n", 1, "two classes"),
        ("a,y\n" + "".join(f"1,{n / 7}\n" for n in range(50)), 1, "not amounts"),
        (
            "a,y\n" + "".join(f"{n},{n % 2}\n" for n in range(50)) + "1O,1\n",
            52,
            "'1O' under a is not a number",
        ),
        ("a,y\n0.5,0\n0.6,1\n0.7,0\ninf,1\n", 5, "'inf' under a is not a number"),
        ("a\ty\n1\t0\n1,234\t1\n", 3, "thousands or decimals"),
    ],
)
def test_bad_tables_name_their_line(text, line, message, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=f"t.csv:{line}: .*{message}"):
        train(tmp_path / "t.csv", "y")


def test_predict_checks_the_columns(model, tmp_path):
    def predict(text):
        (tmp_path / "t.csv").write_text(text)
        return model.predict(tmp_path / "t.csv")

    header = "job,years,debt_ratio,owns_home,guarantor,arrears,region\n"
    assert len(predict(header).labels) == 0
    assert "such as 'pilot'" in predict(header + "pilot,3,0.1,1,0,0,east").warnings[0]
    with pytest.raises(InputError, match=r":2: 'perhaps' under arrears is not true or false"):
        predict(header + "none,3,0.1,1,0,perhaps,east")
    with pytest.raises(InputError, match=r":2: 'many' under years is not a number"):
        predict(header + "none,many,0.1,1,0,0,east")
    with pytest.raises(InputError, match=r":1: there is no column arrears"):
        predict(TEXT.replace("arrears", "late"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "upgrade"),
        ({"model": np.array([{}], object)}, "damaged"),
        ({"model": "{}"}, "damaged"),
        ({"matrix": np.zeros((2, 2))}, "do not fit"),
        ({"class_bias": [0, np.nan]}, "out of range"),
    ],
)
def test_bad_models_are_refused(change, message, model, tmp_path):
    model.save(path := tmp_path / "m.npz")
    np.savez(tmp_path / "bad.npz", **dict(np.load(path, allow_pickle=False)) | change)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "bad.npz")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_a_model_of_format_1_opens(tmp_path):
    description = {"features": [["a", "", ""], ["n", ">=", "2"]], "keep_case": False}
    description |= {"definitions": [["both", "p1 & p2"]], "rule_count": 1}
    description["label"] = ["y", ["no", "yes"], False]
    arrays = {"matrix": [[0], [0], [9]], "visible_bias": [0, 0, 0], "class_bias": [1, 0]}
    arrays |= {"class_links": [[-20], [-4]], "model": json.dumps(description)}
    np.savez(tmp_path / "m.npz", version=1, **arrays)
    found = load_model(tmp_path / "m.npz").predict({"n": [1, 5, 5], "a": [1, 1, 0]})
    assert found.labels.tolist() == ["no", "yes", "no"]


@pytest.mark.parametrize(
    "option", [{"epochs": 0}, {"hidden": 0}, {"penalty": np.nan}, {"seed": -1}]
)
def test_bad_options(option):
    with pytest.raises(UsageError):
        train(LOANS, "repaid", **option)


def test_learn_then_predict(tmp_path):
    text = TEXT.replace("yes\n", "=1+1\n")
    arguments = "learn - --label repaid --folds 4 -o m.npz --extract r.lbm --plot c.svg --json"
    done = lbmsolve(*arguments.split(), stdin=text, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert done.stderr == ""
    assert len(report["per_fold"]) == 4
    assert report["accuracy"] == pytest.approx(np.mean(report["per_fold"]))
    assert list(report["recall"]) == ["=1+1", "no"]
    assert report["accuracy"] > 0.8 and report["fidelity"] > 0.95
    assert "held-out rows" in (tmp_path / "c.svg").read_text()
    assert lbmsolve("reason", tmp_path / "r.lbm").returncode == 0

    lines = lbmsolve("predict", "m.npz", "-", stdin=text, cwd=tmp_path).stdout.splitlines()
    assert lines[0] == "repaid,p(repaid==1+1),p(repaid=no)"
    written = [line.split(",")[0].removeprefix("'=") for line in lines[1:]]
    wanted = [line.split(",")[-1].removeprefix("=") for line in text.splitlines()[1:]]
    assert np.mean(np.array(written) == wanted) == report["training_accuracy"]


def test_no_input_is_overwritten(tmp_path):
    (tmp_path / "r.lbm").write_text("arrears -> ~repaid")
    flags = ["--label", "repaid", "--rules", "r.lbm", "--extract", "./r.lbm"]
    assert lbmsolve("learn", LOANS, *flags, cwd=tmp_path).returncode == 2
    assert (tmp_path / "r.lbm").read_text() == "arrears -> ~repaid"


def test_a_terminal_gets_a_progress_bar():
    terminal = Terminal()
    run = start("learn", LOANS.with_name("xor.csv"), **terminal.as_stderr)
    run.communicate(timeout=TIMEOUT)
    assert run.returncode == 0
    assert b"training" in terminal.close()
