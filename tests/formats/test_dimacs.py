import bz2
import gzip
import io
import lzma
import random
from functools import partial

import numpy as np
import pytest

from lbmsolve import InputError, Status, load_problem, maxsat, sat
from lbmsolve.formats import lines
from lbmsolve.formats.dimacs_writer import write_dimacs
from lbmsolve.formats.numbers import Tokens, format_integers
from lbmsolve.support.files import compressed_write, read_blocks
from tests import naive

CLEAN = "p cnf 3 2\n1 -2 0\n2 3 0\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="in.cnf"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def test_numbers_of_every_length_survive_the_round_trip():
    rng = random.Random(0)
    numbers = [rng.randint(-(10**size), 10**size) for size in range(19) for _ in range(50)]
    text = format_integers(np.array(numbers)).decode()
    assert text.split() == list(map(str, numbers))
    tokens = Tokens(text)
    assert not tokens.odd.any()
    assert (tokens.magnitude.astype(int) * np.where(tokens.negative, -1, 1)).tolist() == numbers


def test_anything_but_a_plain_number_is_odd():
    assert Tokens("- --1 1-2 1.5 1: /1 é 12345678x1 x2345678901234567 " + "1" * 20).odd.all()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", ","),
        CLEAN.replace(" ", ";"),
        CLEAN.replace(" ", "\u00a0").replace("-", "\u2212"),
        CLEAN.upper(),
        "Exported plan, part 2\n\n" + CLEAN,
        "cnf from a script\n# p cnf 7 7\n" + CLEAN + "\x1a",
        "p cnf 3 2\n+1\nc between\n-2 0 2 3",
        CLEAN + "%\n0\n\n",
    ],
)
def test_files_as_people_save_them(saved, text):
    problem = load_problem(saved(text))
    assert (problem.variable_count, list(problem.clauses.rows())) == (3, [[1, -2], [2, 3]])


@pytest.mark.parametrize(
    "pack",
    [gzip.compress, bz2.compress, lzma.compress, partial(lzma.compress, format=lzma.FORMAT_ALONE)],
)
def test_compression_needs_no_suffix_and_must_be_whole(saved, pack):
    packed = pack(CLEAN.encode())
    assert len(load_problem(saved(packed)).clauses) == 2
    with pytest.raises(InputError, match="cut-off archive"):
        load_problem(saved(packed[:-6]))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "lzma"])
def test_what_we_compress_we_read(tmp_path, suffix):
    with compressed_write(path := tmp_path / f"a.cnf.{suffix}") as stream:
        stream.write(CLEAN.encode())
    assert not path.read_bytes().startswith(b"p cnf")
    assert len(load_problem(path).clauses) == 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.cnf", "p cnf 1000000000000 1\n1 0\n", ":1: 1000000000000 variables are past the limit"),
        ("a.cnf", "p cnf 1 1\n\n99999999999999999999999 0\n", ":3: variable 9+ is past the limit"),
        ("a.cnf", "p cnf 1\n1 0\n", ":1: the header must be"),
        ("a.cnf", "p cnf 1 1\n1 0\np cnf 1 1\n", ":3: a header must come once"),
        ("a.cnf", "1 0\np cnf 1 1\n-1 0\n", ":1: a clause stands before the header"),
        ("a.cnf", "p cnf 1 1\n1 0\n0\n", ":3: a lone 0"),
        ("a.cnf", "p cnf 1 2\n1 0\n%\n-1 0\n", ":3: '%' ends the formula"),
        ("a.cnf", "p cnf 2 1\n1 -0 2 0\n", ":2: expected a literal, found '-0'"),
        ("a.cnf", "p cnf 2 1\n1 2\0\0\0", ":2: expected a literal"),
        ("a.cnf", "p cnf 2 3\n1 0\n2", ":3: the last clause has no 0"),
        ("a.cnf", "p cnf 2 1\n1 2 0\n1 0\n0\n", ":4: a lone 0"),
        ("a.cnf", "p cnf 2 2\n1 2 0\nx", ":3: the last clause has no literals"),
        ("a.wcnf", "h 1 0\n1\u202f500 -1 0\n", ":2: expected a weight"),
        ("a.wcnf", "h 1 0\n1\u00a0500 -1 0\n", ":2: expected a weight"),
        ("a.cnf", "c only\n", ":1: a CNF needs its header"),
        ("a.cnf", CLEAN.encode("utf-16"), ":1: this is UTF-16"),
        ("a.wcnf", "p wcnf 1 2 9\n9 1 0\n4", ":3: the last clause has no literals"),
        ("a.wcnf", "h 1 0\n1,5 -1 0\n", ":2: a comma in a weight"),
        ("a.wcnf", "h 1\nh 2 0\n", ":2: expected a literal, found 'h'; is the 0 missing"),
        ("a.wcnf", "3,1,0\n#N/A,-1,0\n", ":2: expected a weight, found 'n/a'"),
        ("a.wcnf", "3;1;0\n;2;-1;0\n", ":2: the weight's cell is empty"),
        ("a.edges", "2 1\n1 2 #DIV/0!\n", ":2: expected a weight"),
        ("a.lbm", "a\n#REF!: ~a\n", ":2: #REF! is a spreadsheet's error"),
        ("a.wcnf", "nan 1 0\n", ":1: expected a weight"),
        ("a.wcnf", "1e999999999 1 0\n", ":1: weight .* past the limit"),
        ("a.wcnf", "1e-999999999 1 0\n", ":1: weight .* decimal places"),
        ("a.txt", " \n", ":1: the file is empty"),
    ],
)
def test_broken_input_names_the_line_and_the_cause(saved, name, text, message):
    with pytest.raises(InputError, match=message):
        load_problem(saved(text, name))


def test_relaxed_reads_a_short_file_and_warns(saved):
    result = sat(saved("p cnf 1 5\n1 0\n"), relaxed=True)
    assert result.assignment == [1]
    assert "declares 5 clauses" in result.warnings[0]


def test_blocks_may_end_anywhere(saved, monkeypatch):
    rng = random.Random(1)
    monkeypatch.setattr(lines, "read_blocks", lambda path: read_blocks(path, rng.randint(1, 30)))
    for _ in range(300):
        _, clauses, weights = naive.random_formula(rng)
        text, first_lines = "", []
        for clause, weight in zip(clauses, weights, strict=True):
            first_lines.append(text.count("\n") + 1)
            for word in ["h" if weight is None else weight, *clause, 0]:
                text += f"{word}{rng.choice([' ', ' ', chr(10), ' c 0 1' + chr(10)])}"
        problem = load_problem(saved(text, "a.wcnf"))
        assert list(problem.clauses.rows()) == clauses
        assert problem.clauses.hard.tolist() == [weight is None for weight in weights]
        assert problem.clauses.weights.tolist() == [weight or 0 for weight in weights]
        assert problem.lines.tolist() == first_lines

        write_dimacs(written := io.BytesIO(), problem.clauses, weighted=True)
        assert written.getvalue().decode().split() == text.replace("c 0 1", "").split()


def test_weights_with_many_decimals_stay_exact(saved):
    text = "p wcnf 1 3 1e6\n1e6 1 0\n0.30000000000000004 -1 0\n999999.5 -1 0\n"
    assert str(maxsat(saved(text)).cost) == "999999.80000000000000004"


def test_xors_of_any_length_match_brute_force(saved):
    rng = random.Random(2)
    for trial in range(100):
        xors = [
            [rng.choice((-1, 1)) * rng.randint(1, 6) for _ in range(rng.randint(1, 12))]
            for _ in range(rng.randint(1, 5))
        ]
        text = f"p cnf 6 {len(xors) + 6}\n" + "".join(f"{v} 0\n" for v in range(1, 7))
        text += "".join(f"x{' ' * (trial % 2)}{' '.join(map(str, xor))} 0\n" for xor in xors)
        costs = [
            values.count(False)
            for values in naive.assignments(6)
            if all(sum(naive.holds([x], values) for x in xor) % 2 for xor in xors)
        ]
        result = maxsat(saved(text))
        assert result.cost == min(costs, default=None)
        assert len(result.values) == 6 if costs else result.status == Status.UNSATISFIABLE


def weighted_lines(heaviest):
    rng = random.Random(3)
    rows = ([rng.choice((-1, 1)) * v for v in rng.sample(range(1, 21), 3)] for _ in range(90))
    return "".join(f"{rng.randint(1, heaviest)} {a} {b} {c} 0\n" for a, b, c in rows)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.cnf", "p cnf 2 2\n5 1 0\n3 -1 0\n"),
        ("a.cnf", "p cnf 3 3\n1 1 2 0\n2 -3 0\n4 -1 0\n"),
        ("a.cnf", "p cnf 1 2\n0 1 0\n9 -1 0\n"),
        ("a.cnf", "p cnf 1 2\n50 2 0\n70 -1 0\n"),
        ("a.cnf", "p cnf 20 90\n" + weighted_lines(100)),
        ("a.cnf", "p cnf 20 90\n" + weighted_lines(5)),
        ("a.cnf", "p cnf 20 90\n" + weighted_lines(1)),
        ("a.wcnf", "p cnf 2 2\n2 1 0\n1 -1 0\n"),
    ],
)
def test_weights_under_a_cnf_header_are_refused(saved, name, text):
    with pytest.raises(InputError, match="look like weights under a 'p cnf' header"):
        load_problem(saved(text, name))


@pytest.mark.parametrize(
    "text",
    [
        "p cnf 2 2\n3 1 0\n-3 2 0\n",
        "p cnf 2 2\n3 1 0\n2 3 0\n",
        "p cnf 2 2\n1 2 0\n3 0\n",
        "p cnf 0 2\n3 2 0\n2 1 0\n",
        "p cnf 1 1\n1 -1 0\n",
        "p cnf 31 30\n" + "".join(f"{v + 1} -{v} 0\n" for v in range(1, 31)),
    ],
)
def test_a_cnf_is_not_taken_for_weights(saved, text):
    rows = [list(map(int, line.split()))[:-1] for line in text.splitlines()[1:]]
    assert list(load_problem(saved(text)).clauses.rows()) == rows


def test_the_format_settles_that_small_first_numbers_are_literals(saved):
    path = saved("p cnf 20 90\n" + weighted_lines(5))
    assert set(load_problem(path, format="cnf").clauses.lengths) == {4}


def test_an_uncounted_empty_clause_is_refused_anywhere(saved):
    with pytest.raises(InputError, match=":2: a lone 0"):
        load_problem(saved("p cnf 2 2\n1 0 0\n-1 2 0\n"))


def test_only_a_file_known_to_be_a_wcnf_may_be_empty(saved):
    for result in (maxsat(saved("", "a.wcnf")), maxsat(saved("\n", "a"), format="wcnf")):
        assert (result.status, result.cost) == (Status.OPTIMUM_FOUND, 0)
        assert "is empty" in result.warnings[0]
    with pytest.raises(InputError, match="is empty"):
        maxsat(saved("", "a"))
    with pytest.raises(InputError, match="cut-off archive"):
        maxsat(saved("", "a.wcnf.gz"))
