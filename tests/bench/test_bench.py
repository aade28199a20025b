import csv
import re
import shlex
import subprocess
import sys
from itertools import count
from pathlib import Path

import lbmsolve
from bench.report import judge, summary
from bench.timing_inputs import Inputs
from bench.timings import JOBS, seconds
from lbmsolve.cli.app import COMMANDS
from tests.waiting import TIMEOUT

ROOT = Path(__file__).parents[2]


def test_the_harness_checks_answers_and_resumes(tmp_path):
    instance = tmp_path / "=a.wcnf"
    instance.write_text("p wcnf 2 3 9\n9 1 2 0\n3 -1 0\n1 -2 0\n")
    solvers = [
        "auto",
        "rc2",
        r"miscounts=printf 'o 0\nv 01\n'",
        r"boasts=printf 'o 3\ns OPTIMUM FOUND\nv 10\n'",
        r"refutes=printf 's UNSATISFIABLE\n'",
        r"settles=printf 'o 3\nv 10\n'",
        "hangs@0.2=sleep 100",
    ]
    words = [sys.executable, "-m", "bench.compare", instance, "--command", "maxsat", "--name", "t"]
    words += [
        "--time-limit",
        "100",
        "--out",
        tmp_path,
        *(f"--solver={solver}" for solver in solvers),
    ]
    subprocess.run(words, cwd=ROOT, check=True, capture_output=True, timeout=TIMEOUT)
    log = (tmp_path / "runs.jsonl").read_text()
    (tmp_path / "runs.jsonl").write_text(log + '{"key": "cut sh')
    subprocess.run(words, cwd=ROOT, check=True, capture_output=True, timeout=TIMEOUT)
    assert (tmp_path / "runs.jsonl").read_text() == log
    with (tmp_path / "t.csv").open() as table:
        rows = [(row["status"], row["score"]) for row in csv.DictReader(table)]
    assert rows == [
        *[("OPTIMUM FOUND", "1.0")] * 2,
        *[("WRONG", "0.0")] * 3,
        ("SATISFIABLE", "0.5"),
        ("UNKNOWN", "0.0"),
    ]
    assert (tmp_path / "t-anytime.png").stat().st_size > 0


def test_the_harness_stops_at_a_proven_optimum_and_scores_families_apart(tmp_path):
    index = "file,best_known,proven,partial\n"
    for family, partial in (("a", "yes"), ("b", "yes"), ("c", "no")):
        (tmp_path / family).mkdir()
        (tmp_path / family / "x.wcnf").write_text(f"c {family}\nh 1 2 0\n3 -1 0\n1 -2 0\n")
        index += f"{family}/x.wcnf,1,yes,{partial}\n"
    (tmp_path / "index.csv").write_text(index)
    waits = r"grep -q 'p wcnf 2 3 5' {old_file} && printf 'o 1\nv 01\n' && sleep 1000"
    words = [sys.executable, "-m", "bench.compare", tmp_path, "--command", "maxsat", "--name", "t"]
    words += ["--out", tmp_path / "out", "--where", "partial=yes", "--provers", "auto"]
    words += ["--tuned-on", "a", "--time-limit", "1000", "--solver", "auto"]
    words += [f"--solver=waits=sh -c {shlex.quote(waits)}", r"--solver=poor=printf 'o 3\nv 10\n'"]
    printed = subprocess.run(
        words, cwd=ROOT, capture_output=True, text=True, timeout=TIMEOUT
    ).stdout
    row = next(line for line in printed.splitlines() if "not tuned on (1)" in line)
    assert re.findall(r"\d\.\d+", row) == ["1.0000", "1.0000", "0.5000"]
    assert "auto's answers were found by" in printed


def test_par2_counts_an_unsolved_or_late_run_as_twice_the_limit():
    shared = {"known": "", "value": None, "limit": 10, "trace": [], "seed": 1, "megabytes": 1}
    runs = [
        shared | {"instance": name, "status": status, "seconds": seconds}
        for name, status, seconds in [
            ("a", "SATISFIABLE", 2),
            ("b", "UNKNOWN", 10),
            ("c", "SATISFIABLE", 11.5),
        ]
    ]
    judge("sat", runs)
    assert (summary("sat", runs)["solved"], summary("sat", runs)["PAR-2 (s)"]) == ("1", "14.00")


def test_every_command_and_public_function_is_timed():
    rows = {re.split(r"[ .(]", name)[0] + "()" * name.endswith(")") for name in JOBS}
    functions = {f"{name}()" for name in lbmsolve.__all__ if name.islower()}
    # Registering takes no input that could grow.
    assert {*COMMANDS, *functions} - {"register_engine()"} <= rows


def test_a_row_of_each_kind_can_be_timed(tmp_path):
    inputs, ticks = Inputs(tmp_path / "inputs", 0.01), count()
    for name in ("translate -o", "check()"):
        assert seconds(name, inputs, ticks.__next__) == 1
    assert list(inputs.folder.glob("*.npz"))
