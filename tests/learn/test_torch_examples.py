"""The PyTorch examples, cut short, and the code on their page."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def example(monkeypatch, capsys):
    """Runs one in this process, which has imported PyTorch already."""

    def run(name, *arguments):
        monkeypatch.syspath_prepend(DOCS / "examples")
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(DOCS / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("name", "score", "with_layer", "without"),
    [
        (
            "digit_addition.py",
            "digit accuracy",
            ["free energy", "log probability"],
            ["labels only", "learned sum head"],
        ),
        ("part_of.py", "part-of PR area", ["inference"], ["labels only"]),
    ],
)
def test_the_layer_helps_and_projections_hold(example, name, score, with_layer, without):
    runs = json.loads(example(name, "--seeds", 1, "--steps", 100, "--json"))
    worst = min(runs[method][0][score] for method in with_layer)
    assert worst > max(runs[method][0][score] for method in without) + 3
    assert runs["labels only"][0]["violating"] > 0
    assert all(scores["after projection"] == 0 for (scores,) in runs.values())


def test_an_ontology_as_a_spreadsheet_saves_it(example, tmp_path):
    (clean := tmp_path / "clean.csv").write_text("car,door,spare wheel\ndoor,knob\nboat\n")
    (saved := tmp_path / "saved.csv").write_bytes(
        b'\xef\xbb\xbfBoat;;\r\n;;\r\n"Car";Spare wheel; door\r\ndoor;knob;'
    )
    tables = [example("part_of.py", path, "--seeds", 1, "--steps", 1) for path in (clean, saved)]
    assert tables[0] == tables[1]
    assert "inference" in tables[0]


def test_a_title_in_an_ontology_is_no_type(example, tmp_path, capsys):
    (path := tmp_path / "titled.csv").write_text("Wholes and parts\ncar,door\n")
    with pytest.raises(SystemExit):
        example("part_of.py", path)
    assert "titled.csv:1: 'wholes and parts' is no type" in capsys.readouterr().err


def test_the_page():
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "pytorch.md").read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
