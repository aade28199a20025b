"""Literal weights, types and names in DIMACS files."""

import json
from fractions import Fraction

import pytest

from lbmsolve import (
    InputError,
    UsageError,
    check,
    load_problem,
    maxsat,
    models,
    reason,
    sat,
    translate,
)
from tests.command import lbmsolve

QUARTER = {1: Fraction(1, 4), -1: Fraction(3, 4)}
NAMED = "c 1 CONFIG_Net\nc 2$ two words\nc 3 twin\nc 4 twin\np cnf 5 2\n-1 2 0\n3 4 5 0\n"


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "f.cnf").write_text(text)
        return tmp_path / "f.cnf"

    return write


@pytest.mark.parametrize(
    ("lines", "expected", "warns"),
    [
        ("c p weight 1 0.25 0\nc p weight -1 3/4 0", QUARTER, False),
        ("  C P WEIGHT 1 2.5E-1\nc,p,weight,-1,+.75,0,, # why", QUARTER, False),
        ("c p weight -1 0.75 0", QUARTER, True),
        ("w 1 0.25\nw\t2\t-1", QUARTER | {2: 1, -2: 1}, False),
        ("w 1 0.25", QUARTER | {2: 0.5, -2: 0.5}, True),
        ("w 1 0.25 0\nw -1 0.75 0", QUARTER, False),
        ("c weights 0.25 0.75 2 0", QUARTER | {2: 2, -2: 0}, False),
        ("c weights are not used here\nc weights 1 to 10\nc t is for time", {}, False),
        ("c p weight is unused\nc p show all\nc p show", {}, False),
        ("c t wmc", {}, True),
    ],
)
def test_literal_weights(written, lines, expected, warns):
    for text in (f"p cnf 2 1\n1 2 0\n{lines}", f"{lines}\np cnf 2 1\n1 2 0\n"):
        warnings = []
        problem = load_problem(written(text), warn=warnings.append)
        assert (problem.literal_weights, bool(warnings)) == (expected, warns)
        assert list(problem.clauses.rows()) == [[1, 2]]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("c p weight 1 -0.5 0", "negative"),
        ("c p weight 1 0,5 0", "expected 'c p weight"),
        ("c p weight 1 1/0 0", "expected a weight"),
        ("c p weight 1 nan 0", "expected a weight"),
        ("c p weight 1 1e999999999 0", "expected a weight"),
        ("c p weight 0 1 0", "expected 'c p weight"),
        ("c p weight 3 0.5 0", "only 2"),
        ("c p weight 1 2 0", "-1 needs a weight"),
        ("w 1 1.5", "1 or less"),
        ("w 1 -0.5", "negative"),
        ("c weights 1 2 3", "expected 4 weights"),
        ("c weights 1 2 x 3", "expected a weight"),
        ("c p show 1 -2 0", "c p show"),
    ],
)
def test_bad_lines_are_named(written, line, fault):
    path = written(f"p cnf 2 1\n1 2 0\n{line}\n")
    for command in (models, reason):
        with pytest.raises(InputError, match=f"f.cnf:3: .*{fault}"):
            command(path)
    if line.startswith("c"):
        assert sat(path, assume=[-1], threads=1).assignment == [-1, 2]
        assert maxsat(path, assume=[-1, -2], threads=1).cost == 1


def test_two_weights_for_one_literal(written):
    with pytest.raises(InputError, match=r":3: .*another weight on line 2"):
        models(written("p cnf 1 0\nc p weight 1 0.5 0\nc p weight 1 0.6 0\n"))


def test_commands_that_have_no_use_for_the_weights_say_so(written):
    path, warnings = written("p cnf 1 1\nw 1 0.3\n1 0\n"), []
    translate(path, warn=warnings.append)
    assert "ignores literal weights" in warnings[0]
    assert "ignores literal weights" in maxsat(path, threads=1).warnings[0]


def test_names_from_comments_are_understood(written):
    path = written(NAMED)
    assert models(path, given="CONFIG_Net,-5", project='"two words",3').models in (
        [[2, -3], [2, 3]],
        [[2, 3], [2, -3]],
    )
    assert sat(path, assume={"two words": False}, threads=1).assignment[:2] == [-1, -2]
    with pytest.raises(UsageError, match="both 3 and 4"):
        models(path, given="twin")
    with pytest.raises(UsageError, match="did you mean CONFIG_Net"):
        models(path, given="config_net")


def test_names_are_shown_when_asked_for_and_can_be_checked(written, tmp_path):
    path = written(NAMED)
    answer = json.loads(lbmsolve("reason", path, "--names", "--json").stdout)
    assert list(answer["marginals"]) == ["CONFIG_Net", "two words", "3", "4", "5"]
    (tmp_path / "out").write_text(lbmsolve("sat", path, "--names", "--assume", "1").stdout)
    assert 'v CONFIG_Net "two words" ' in (tmp_path / "out").read_text()
    assert check(path, tmp_path / "out").holds
    with pytest.raises(InputError, match="gives a name"):
        models(written("p cnf 1 0\n"), names=True)
