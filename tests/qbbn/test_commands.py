"""`query`, `fit` and `simulate` as processes."""

import json
import math
import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from bench.qbbn_models import findings_only, latent_classes, smokers
from lbmsolve.qbbn.api import Network
from tests.command import lbmsolve, start
from tests.waiting import TIMEOUT, Terminal, growing_limits, wait_for, wait_for_cpu_time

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
        "low": pytest.approx(0.3 / 0.72),
        "high": pytest.approx(0.3 / 0.72),
    }


def test_explanation_world_and_plot(tmp_path):
    plot = tmp_path / "graph.svg"
    flags = ["--query", "like(dobj: jill1, subj: jack1)", "--explain", "--mpe", "--plot", plot]
    text = lbmsolve("query", DATING, *flags).stdout
    assert "observed date(subj: jack1, dobj: jill1): without it, 0.3\n" in text
    assert text.index("line 9: exciting") < text.index("line 8: lonely")
    assert "most probable setting of the causes (proven best)" in text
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
        (["--method", "exact", "--tolerance", "0.1"], 2, "a tolerance is for sampling"),
        (["--method", "bp", "--tolerance", "0.1"], 2, "a tolerance is for sampling"),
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
    flags = ["--json", "--method", "sample", "--tolerance", "1e-9", "--time-limit", TIMEOUT]
    # On a slow processor, the signal may come before there is any estimate.
    for seconds in growing_limits(1.5):
        process = start("query", tmp_path / "s.qbbn", *flags)
        wait_for_cpu_time(process, seconds)
        process.send_signal(signal.SIGTERM)
        output = process.communicate(timeout=TIMEOUT)[0]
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


@pytest.mark.parametrize("command", ["query", "reason", "fit"])
def test_a_signal_before_any_answer_is_not_reported_as_bad_input(command, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    process = start(command, *[tmp_path / "pipe"] * (1 + (command == "fit")))

    def open_pipe():
        with suppress(OSError):  # It opens once the command is reading it.
            return os.fdopen(os.open(tmp_path / "pipe", os.O_WRONLY | os.O_NONBLOCK), "w")

    with wait_for(open_pipe):
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=TIMEOUT) == 128 + signal.SIGINT


@pytest.mark.parametrize(
    "command",
    [
        "simulate r.qbbn -n 1 -o r.qbbn",
        "simulate r.qbbn -n 1 -o facts.svg",
        "simulate r.qbbn -n 1 -o link.csv",
        "fit open.qbbn d.csv -o d.csv",
        "fit open.qbbn d.csv -o open.qbbn",
        "fit open.qbbn d.csv -o facts.svg",
        "query r.qbbn --query rain --plot facts.svg",
    ],
)
def test_no_output_replaces_a_file_that_was_read(command, tmp_path):
    rules = 'load ill from "facts.svg"\n0.5: rain\n'
    files = {"r.qbbn": rules, "open.qbbn": rules.replace("0.5", "?")}
    files |= {"d.csv": "rain\n1\n", "facts.svg": "who: person\nann\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link.csv").symlink_to("facts.svg")
    assert lbmsolve(*command.split(), cwd=tmp_path).returncode == 2
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_mpe_says_that_it_ranks_causes():
    # The likeliest propositions are ~a and b, at 0.396. The likeliest causes give a.
    rules = "0.6: a\n0.5: a -> b\n0.99: ~a -> b\nquery a\nquery b\n"
    text = lbmsolve("query", "-", "--mpe", stdin=rules).stdout
    assert "this ranks causes" in text
    assert "world" not in text
    found = json.loads(lbmsolve("query", "-", "--mpe", "--json", stdin=rules).stdout)["mpe"]
    assert (found["ranks"], found["values"]["a"]) == ("causes", True)
    assert found["log_probability"] == pytest.approx(math.log(0.6 * 0.5 * 0.99))


def test_fit_shows_progress_and_answers_a_signal(tmp_path):
    true, unknown = latent_classes(6, 14, seed=0)
    (tmp_path / "r.qbbn").write_text(unknown)
    (tmp_path / "w.csv").write_bytes(findings_only(Network.parse(true).simulate(3000)).csv())
    terminal = Terminal()
    words = ["fit", "r.qbbn", "w.csv", "--json", "-o", "out.qbbn"]
    process = start(*words, cwd=tmp_path, **terminal.as_stderr)
    # The line is redrawn only now and then, so it may skip a start.
    terminal.wait_for(rb"start ([2-9]|\d\d), best log likelihood")
    process.send_signal(signal.SIGTERM)
    found = json.loads(process.communicate(timeout=TIMEOUT)[0])
    terminal.close()
    assert (process.returncode, found["finished"]) == (0, False)
    assert "stopped early" in (tmp_path / "out.qbbn").read_text()
