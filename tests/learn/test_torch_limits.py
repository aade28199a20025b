"""The layer's searches against the clock, and in other processes."""

import itertools
import math
import random
import subprocess
import sys
from contextlib import suppress

import pytest

from lbmsolve import load_problem, parse_lbm
from lbmsolve.support.errors import LbmError, UsageError
from tests.waiting import TIMEOUT, growing_limits

torch = pytest.importorskip("torch")

from lbmsolve.learn.torch import LogicLayer, UnprovenWarning  # noqa: E402


def without_circuit(rules):
    layer = LogicLayer(rules)
    layer._search.circuit = None
    return layer


def beliefs(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def violated(rows, world):
    return sum(not any((world[abs(each) - 1] == 1) == (each > 0) for each in row) for row in rows)


@pytest.mark.parametrize("method", ["project", "most_probable"])
@pytest.mark.parametrize("hard_count", [0, 60])
def test_a_search_that_cannot_finish_says_so_and_keeps_the_hard_rules(method, hard_count):
    rng = random.Random(1)
    rows = [
        [rng.choice([-1, 1]) * each for each in rng.sample(range(1, 81), 3)]
        for _ in range(1500 + hard_count)
    ]
    hard, soft = rows[:hard_count], rows[hard_count:]
    layer = without_circuit(load_problem(rows, weights=[None] * hard_count + [9] * len(soft)))
    search, values = getattr(layer, method), beliefs(2, 80)
    with pytest.warns(UnprovenWarning, match="2 of 2"):
        for limit in growing_limits(3):
            with suppress(LbmError):  # Time ran out before the hard rules were satisfied.
                worlds = search(values, time_limit=limit)
                break
    for world, rounded in zip(worlds.tolist(), values.round().tolist(), strict=True):
        assert violated(hard, world) == 0
        assert hard or violated(soft, world) <= violated(soft, rounded)
    if not hard:
        proven = torch.ones(2, dtype=torch.bool)
        assert torch.equal(search(values, time_limit=0, proven=proven), values.round())
        assert not proven.any()


def test_with_no_time_nothing_forbidden_is_returned():
    layer = without_circuit(parse_lbm("a | b\n2: a ^ c\n1: ~b"))
    values = torch.tensor([[0.1, 0.2, 0.9], [0.9, 0.1, 0.1]])
    with pytest.raises(LbmError, match="time limit"):
        layer.most_probable(values[:1], time_limit=0)
    proven = torch.zeros(2, dtype=torch.bool)
    found = layer.project(values, time_limit=math.inf, proven=proven)
    assert (found.tolist(), proven.tolist()) == ([[1, 0, 0]] * 2, [True] * 2)
    for options in ({"time_limit": -1}, {"time_limit": math.nan}, {"proven": proven[:1]}):
        with pytest.raises(UsageError):
            layer.project(values, **options)


def test_a_kept_column_is_not_given_up_for_lack_of_time(monkeypatch):
    layer = without_circuit(parse_lbm("a -> b"))
    unproven = [torch.zeros(2, dtype=torch.bool).numpy()], False
    monkeypatch.setattr(layer._search, "_searched_row", lambda *_: unproven)
    with pytest.raises(LbmError, match="time limit"):
        layer.project(torch.tensor([0.9, 0.1]), keep="a")


IN_WORKERS = """
import multiprocessing, warnings, highspy, lbmsolve, torch
from scipy.optimize import milp
from lbmsolve.learn.layer import linear
from lbmsolve.learn.torch import LogicLayer

# Thread pools that a fork does not copy, in both builds of HiGHS.
highs = highspy.Highs()
highs.setOptionValue("output_flag", False)
highs.setOptionValue("threads", 4)
highs.addBinary()
highs.run()
with warnings.catch_warnings(action="ignore"):
    milp([1], integrality=1, options={"threads": 4})
warnings.simplefilter("error", UserWarning)
linear._ascend = lambda *_: False
layers = [LogicLayer(lbmsolve.parse_lbm(text)) for text in (RULES, RULES + "1: a\\n2: ~a")]
for layer in layers:
    layer._search.circuit = None

def project(rows):
    return [layer.project(torch.tensor(rows[0])).int().tolist() for layer in layers]

print(project([VALUES]))
options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 100}
print(*torch.utils.data.DataLoader([VALUES], collate_fn=project, **options))
with multiprocessing.get_context("fork").Pool(1) as pool:
    refuted, best = (pool.apply(f, [[[1], [-1]]]) for f in (lbmsolve.sat, lbmsolve.maxsat))
    print(refuted.status, best.cost)
"""


def test_searches_work_in_daemonic_forks_of_a_process_that_used_highs():
    # A cover of an odd cycle, whose relaxation is fractional.
    pairs, values = list(itertools.pairwise("abcdea")), [0.4, 0.3, 0.35, 0.25, 0.32]
    rules = "".join(f"{one} | {other}\n" for one, other in pairs)
    worlds = [
        w for w in itertools.product([0, 1], repeat=5) if all(w[n - 1] or w[n] for n in range(5))
    ]
    worlds.sort(key=lambda world: math.dist(world, values))
    expected = [list(worlds[0]), list(next(world for world in worlds if not world[0]))]
    script = f"RULES, VALUES = {rules!r}, {values}{IN_WORKERS}"
    output = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=TIMEOUT)
    assert output == f"{expected}\n{expected}\nUNSATISFIABLE 1\n"


@pytest.mark.parametrize("names", [{"a", "b"}, frozenset("ab"), {"a": 1, "b": 0}])
def test_names_need_an_order(names):
    with pytest.raises(UsageError, match="in order"):
        LogicLayer(parse_lbm("a | b"), names)


def test_columns_are_not_named_by_a_dict():
    layer = LogicLayer(parse_lbm("a | b"))
    with pytest.raises(UsageError, match="not a dict"):
        layer.columns({"a": False})
    with pytest.raises(UsageError, match="not a dict"):
        layer.project(beliefs(2), keep={"a": False})


def test_the_readers_warnings_are_passed_on(tmp_path):
    (path := tmp_path / "a.cnf").write_text("p cnf 2 1\n1 2 0\n-1 0\n")
    load_problem(path, warn=(expected := []).append)
    with pytest.warns(UserWarning) as heard:
        LogicLayer(path)
    assert [str(each.message) for each in heard] == expected
