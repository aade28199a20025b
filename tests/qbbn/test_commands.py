"""`query`, `fit` and `simulate` as processes."""

import json
import math
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from bench.qbbn_models import smokers
from tests.command import LBMSOLVE, lbmsolve

INSTANCES = Path(__file__).parents[2] / "instances"
DATING = INSTANCES / "dating.qbbn"


def test_json_and_no_numba_for_a_small_query():
    done = lbmsolve("query", DATING, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    found = json.loads(done.stdout)
    assert "numba.core" not in done.stderr
    assert (found["method"], found["seconds"] > 0) == ("exact", True)
    assert found["log_evidence"] == pytest.approx(math.log(0.72 * 0.4))
    assert found["answers"][0] == {
        "query": "lonely(subj: jack1)",
        "probability": pytest.approx(0.3 / 0.72),
        "exact": True,
        "error": None,
    }


def test_explanation_world_and_plot(tmp_path):
    plot = tmp_path / "graph.svg"
    flags = ["--query", "like(dobj: jill1, subj: jack1)", "--explain", "--mpe", "--plot", plot]
    text = lbmsolve("query", DATING, *flags).stdout
    assert "observed date(subj: jack1, dobj: jill1): without it, 0.3\n" in text
    assert text.index("line 9: exciting") < text.index("line 8: lonely")
    assert "most probable world (proven best)" in text
    assert "line 6: 0.6: exciting(subj: jill1)" in text
    assert "observed true" in plot.read_text()


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (
            ["--observe", "~like(subj: jill1, dobj: jack1)"],
            1,
            "dating.qbbn:12: impossible evidence",
        ),
        (["--query", "lonly(subj: jack1)"], 1, "--query: no statement concludes lonly"),
        (["--time-limit", "-1"], 2, "time limit"),
        (["--time-limit", "0"], 1, "allow more time"),
    ],
)
def test_failures(flags, code, message):
    done = lbmsolve("query", DATING, *flags)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr


def test_a_signal_gives_the_estimate_so_far(tmp_path):
    (tmp_path / "s.qbbn").write_text(smokers(300, 2))
    flags = ["--json", "--method", "sample", "--tolerance", "1e-9", "--time-limit", "200"]
    command = [*LBMSOLVE, "query", tmp_path / "s.qbbn", *flags]
    # On a slow machine, the signal may come before there is any estimate.
    for patience in (1.5, 5, 20):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            time.sleep(patience)
            process.send_signal(signal.SIGTERM)
            output = process.communicate(timeout=60)[0]
        if process.returncode == 0:
            break
    assert 0 < json.loads(output)["answers"][-1]["error"] < 0.1


def test_simulate_fit_query_across_folders(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "f.csv").write_text('who: person\nann\n"bob, jr"\n')
    rules = 'load member from "f.csv"\n{}: member(who: x) -> late(who: x) for x: person\n'
    (tmp_path / "true.qbbn").write_text(rules.format(0.3))
    (tmp_path / "open.qbbn").write_text(rules.format("?") + "?: rain\n")
    worlds = lbmsolve("simulate", "true.qbbn", "-n", 3000, "--missing", 0.2, cwd=tmp_path).stdout
    assert worlds.count("\n") == 3001
    done = lbmsolve("fit", "open.qbbn", "-", "-o", "out/fit.qbbn", stdin=worlds, cwd=tmp_path)
    assert "open.qbbn:3: the data says nothing" in done.stderr
    fitted = tmp_path / "out" / "fit.qbbn"
    fitted.write_text(fitted.read_text().replace("?", "0.5"))
    found = json.loads(lbmsolve("query", fitted, "--query", "late(who: ann)", "--json").stdout)
    assert found["answers"][0]["probability"] == pytest.approx(0.3, abs=0.03)


def test_simulate_and_fit_warn_of_slips_in_the_rules(tmp_path):
    rules, worlds = tmp_path / "slip.qbbn", tmp_path / "worlds.csv"
    text = "entity a: t\n0.5: p(subj: a)\n0.5: p(sbj: a)\n"
    rules.write_text(text)
    assert "did you mean (subj)?" in lbmsolve("simulate", rules, "-n", "9", "-o", worlds).stderr
    rules.write_text(text.replace("0.5", "?"))
    assert "did you mean (subj)?" in lbmsolve("fit", rules, worlds).stderr


def test_a_dash_is_not_the_name_of_an_output_file(tmp_path):
    done = lbmsolve("simulate", DATING, "-n", "2", "-o", "-", cwd=tmp_path)
    assert len(done.stdout.splitlines()) == 3
    assert lbmsolve("fit", DATING, "worlds.csv", "-o", "-", cwd=tmp_path).returncode == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["query", "reason"])
def test_a_signal_before_any_answer_is_not_reported_as_bad_input(command, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    # The pipe opens once the command is reading it.
    with (
        subprocess.Popen([*LBMSOLVE, command, tmp_path / "pipe"]) as process,
        (tmp_path / "pipe").open("w"),
    ):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 128 + signal.SIGINT


def test_fit_and_simulate_never_overwrite_what_they_read(tmp_path):
    rules, data = tmp_path / "r.qbbn", tmp_path / "d.csv"
    rules.write_text("0.5: rain\n")
    data.write_text("rain\n1\n")
    assert lbmsolve("simulate", rules, "-n", 1, "-o", rules).returncode == 2
    assert lbmsolve("fit", rules, data, "-o", data).returncode == 2
    assert (rules.read_text(), data.read_text()) == ("0.5: rain\n", "rain\n1\n")
