"""Input past a limit is refused quickly, and below it memory follows the job."""

import gzip
import json
import resource
import sys
import tracemalloc

import pytest

from lbmsolve import InputError, load_problem, maxsat, sat
from lbmsolve.formats import lines
from lbmsolve.formats.solver_output import read_solver_output
from lbmsolve.qbbn.api import Network
from tests.command import lbmsolve

DEEP = 100_000
ENTITIES = f"entity {', '.join(f'e{i}' for i in range(1000))}: t\n"
FOUR = "a: w, b: x, c: y, d: z"
FOR_FOUR = "for w: t, x: t, y: t, z: t"


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if sys.platform == "linux":  # macOS refuses to set it.
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def endless(opening, piece):
    """32 GiB of text."""
    member = gzip.compress(piece.encode() * ((1 << 24) // len(piece)), 6)
    return gzip.compress(opening.encode()) + member * 2048


REFUSED = {
    "variables": ("sat", "a.cnf", f"p cnf {10**12} 1\n1 0\n"),
    "marginals": ("reason", "a.cnf", f"p cnf {10**8} 1\n1 0\n"),
    "models": ("models", "a.cnf", f"p cnf {10**8} 1\n1 0\n"),
    "clauses": ("maxsat", "a.wcnf", f"p wcnf 1 {10**12} 9\n1 1 0\n"),
    "a literal": ("maxsat", "a.wcnf", f"h {10**12} 0\n"),
    "vertices": ("maxcut", "a.txt", f"{10**12} 1\n1 2 1\n"),
    "brackets": ("sat", "a.lbm", "(" * DEEP + "a" + ")" * DEEP),
    "gates": ("sat", "a.lbm", "a & (b | (" * 900 + "c" + "))" * 900),
    "premises": (
        "query",
        "a.qbbn",
        f"{ENTITIES}0.5: p({FOUR}) {FOR_FOUR}\np({FOUR}) -> q {FOR_FOUR}\nquery q",
    ),
    "queries": (
        "query",
        "a.qbbn",
        f"{ENTITIES}0.5: p({FOUR}) {FOR_FOUR}\nquery p({FOUR}) {FOR_FOUR}",
    ),
    "an archive": ("sat", "a.cnf.gz", endless("p cnf 2 1\n", "1 -2 0\n")),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_limit_under_a_cap(case, tmp_path):
    command, name, content = REFUSED[case]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    done = lbmsolve(command, name, cwd=tmp_path, preexec_fn=capped)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"{name}:")
    assert "limit" in done.stderr


@pytest.mark.parametrize("operator", ["~", "a -> ", "a <-> ", "a ^ ~"])
def test_a_long_run_of_operators_needs_no_depth(operator, tmp_path):
    (tmp_path / "a.lbm").write_text(operator * 20_000 + "a\na")
    assert sat(tmp_path / "a.lbm").assignment == {"a": True}


@pytest.mark.parametrize(
    ("read", "name", "opening", "comment", "statement"),
    [
        (load_problem, "a.cnf", "p cnf 2 1\n", "c", "1 -2 0"),
        (load_problem, "a.wcnf", "", "c", "3 1 -2 0"),
        (load_problem, "a.edges", "2 1\n", "#", "1 2 1"),
        (load_problem, "a.lbm", "", "#", "a | b"),
        (Network.read, "a.qbbn", "", "#", "0.5: a"),
        (read_solver_output, "a.out", "", "c", "v 1 2 3 4 5 6 7 8 9"),
    ],
)
def test_every_reader_refuses_endless_text(
    read, name, opening, comment, statement, tmp_path, monkeypatch
):
    monkeypatch.setattr(lines, "MAX_REPEATED_CHARACTERS", 1 << 19)
    for piece in (f"{comment} more\n", "\n", " ", "1", f"{statement}\n", f"{statement} "):
        (tmp_path / name).write_text(opening + piece * ((1 << 21) // len(piece)))
        with pytest.raises(
            InputError, match=r"repeats itself is past the limit|line has \d{6} fields"
        ):
            read(tmp_path / name)


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("head", ["", "h ", "2.5 "])
def test_clauses_on_one_line_take_no_more_memory(head, tmp_path):
    count = 100_000 if "." in head else 400_000
    clauses = [f"{head}{v} -{v + 1} 0" for v in range(1, count)]
    header = "" if head else f"p cnf {count} {count - 1}\n"
    (tmp_path / "lines").write_text(header + "\n".join(clauses))
    (tmp_path / "line").write_text(header + " ".join(clauses) + " c ind 1 0")
    usual, usual_peak = peak_bytes(lambda: load_problem(tmp_path / "lines"))
    found, peak = peak_bytes(lambda: load_problem(tmp_path / "line"))
    for column in ("literals", "starts", "weights", "hard"):
        assert (getattr(found.clauses, column) == getattr(usual.clauses, column)).all()
    assert (set(found.lines.tolist()), found.projection) == ({1 if head else 2}, None)
    assert peak < 1.5 * usual_peak


def test_a_long_comment_stays_a_comment(tmp_path):
    numbers = " ".join(map(str, range(200_000)))
    (tmp_path / "a.cnf").write_text(f"p cnf 2 1\nc {numbers}\n1 2 0 c {numbers}")
    assert list(load_problem(tmp_path / "a.cnf").clauses.rows()) == [[1, 2]]


def test_unused_variables_cost_a_few_bytes_each():
    top = 5_000_000
    clauses, weights = [[1, top], [-1], [-top, 5], [-5, 7], [-7]], [None, None, 3, 2, 4]
    maxsat(clauses, weights=weights, engine="gibbs", target=2)  # Loads the kernels.
    found, peak = peak_bytes(lambda: maxsat(clauses, weights=weights, engine="gibbs", target=2))
    assert (found.cost, found.values.nonzero()[0].tolist()) == (2, [4, top - 1])
    assert peak < 8 * top


def test_a_long_model_is_printed_whole():
    text = "p cnf 150000 2\n65536 0\n65537 0\n"
    printed = lbmsolve("sat", "-", stdin=text).stdout.splitlines()
    words = [word for line in printed if line[0] == "v" for word in line.split()[1:]]
    assert max(map(len, printed)) < 4096
    assert [abs(int(word)) for word in words] == [*range(1, 150_001), 0]
    assert words[65535:65537] == ["65536", "65537"]
    listed = json.loads(lbmsolve("sat", "-", "--json", stdin=text).stdout)["assignment"]
    assert list(map(abs, listed)) == list(range(1, 150_001))
