"""An option that would be ignored is refused."""

import inspect
import pickle
import pydoc
from dataclasses import fields

import pytest

from lbmsolve import UsageError, maxcut, maxsat, models, reason, run_batch, sat
from lbmsolve.solve.settings import Callbacks, InputOptions, Settings
from tests.command import lbmsolve

NIXON = "instances/nixon.lbm"
SEARCH_ONLY = [{"proof": "p"}, {"trace": True}, {"target": 0}, {"steps": 5}, {"device": "cuda"}]


@pytest.mark.parametrize(
    ("function", "options"),
    [
        *((function, each) for function in (models, reason) for each in SEARCH_ONLY),
        *((function, each) for function in (maxsat, maxcut) for each in SEARCH_ONLY[:2]),
        (sat, {"target": 0}),
        (sat, {"relaxed": True}),
        (sat, {"format": "wcnf"}),
        (reason, {"confidence": 5}),
        (reason, {"epsilon": 0.1}),
        (reason, {"given": [1], "assume": [2]}),
        (models, {"given": [1], "assume": [2]}),
        (models, {"count": True, "on_models": print}),
    ],
)
def test_keywords(function, options):
    function([[1, 2]])
    with pytest.raises(UsageError):
        function([[1, 2]], **options)


@pytest.mark.parametrize(
    "arguments",
    [
        ["sat", "instances/pigeons.cnf", "--target", "0"],
        ["maxsat", NIXON, "--relaxed"],
        ["reason", NIXON, "--confidence", "3"],
        ["translate", NIXON, "--round"],
        ["generate", "sudoku", "1... ..2. .3.. ...4", "--seed", "1"],
    ],
)
def test_flags(arguments):
    done = lbmsolve(*arguments)
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize(
    ("file", "options"),
    [
        (NIXON, {"method": "exact"}),
        (NIXON, {"relaxed": True}),
        ("instances/pigeons.cnf", {"target": 0}),
        ("instances/dating.qbbn", {"engine": "gibbs"}),
    ],
)
def test_batch_options_that_bear_on_no_file(tmp_path, file, options):
    with pytest.raises(UsageError, match="would be ignored"):
        run_batch(file, tmp_path / "r.jsonl", **options)
    assert not list(tmp_path.iterdir())


def test_a_mixed_batch_takes_options_that_bear_on_some_file(tmp_path):
    files = [NIXON, "instances/planted-3sat.cnf", "instances/dating.qbbn"]
    options = {"relaxed": True, "target": 0, "method": "exact"}
    assert run_batch(files, tmp_path / "r.jsonl", jobs=1, **options).all_answered


@pytest.mark.parametrize("function", [sat, maxsat, maxcut])
def test_the_signature_shows_every_option_with_its_default(function):
    shown = inspect.signature(function).parameters
    options = [each for kind in (InputOptions, Settings, Callbacks) for each in fields(kind)]
    assert set(shown) == {"source", *(each.name for each in options)}
    assert all(
        shown[each.name].default == each.default for each in options if each.name != "listener"
    )


def test_callbacks_may_be_none_wherever_the_keywords_of_sat_go():
    assert models([[1, 2]], listener=None, stop=None).count == 3


@pytest.mark.parametrize(("function", "word"), [(sat, "Decide"), (maxsat, "Min"), (maxcut, "Max")])
def test_help_shows_each_function_by_its_name(function, word):
    text = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert f"\n{function.__name__}(source" in text
    assert "time_limit" in text
    assert function.__doc__.startswith(word)
    assert pickle.loads(pickle.dumps(function)) is function
