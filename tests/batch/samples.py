"""Folders of files whose answers are known by brute force or by hand, and ways to run a batch."""

import gzip
import json
import random
from itertools import product
from pathlib import Path

import pytest

import lbmsolve
from tests import naive


def _violated(clauses, literals):
    return sum(not set(clause) & set(literals) for clause in clauses)


def write_formulas(folder, count, seed=0):
    """Each file's name, its clauses, and the fewest of them that an assignment violates."""
    rng, formulas = random.Random(seed), {}
    folder.mkdir(exist_ok=True)
    worlds = list(product(*((-v, v) for v in range(1, 7))))
    for number in range(count):
        clauses = [
            [rng.choice((-v, v)) for v in rng.sample(range(1, 7), 3)]
            for _ in range(rng.randint(15, 45))
        ]
        is_weighted = number % 2
        path = folder / f"{number}.{'w' * is_weighted}cnf"
        rows = "".join(f"{'1 ' * is_weighted}{' '.join(map(str, row))} 0\n" for row in clauses)
        path.write_text(f"p {'w' * is_weighted}cnf 6 {len(clauses)}\n{rows}")
        formulas[str(path)] = clauses, min(_violated(clauses, world) for world in worlds)
    return formulas


def assert_right(output, formulas):
    found = lines(output)
    assert sorted(found) == sorted(formulas)
    for name, (clauses, least) in formulas.items():
        line = found[name]
        if name.endswith("wcnf"):
            assert (line["status"], line["cost"]) == ("OPTIMUM FOUND", least)
        else:
            assert line["status"] == ("UNSATISFIABLE" if least else "SATISFIABLE")
        if line["status"] != "UNSATISFIABLE":
            assert _violated(clauses, line["assignment"]) == least


def write_every_kind():
    """Into `in`, with a table that lies outside it. Returns what each line must hold."""
    files = {
        "a.cnf": "p cnf 2 2\n1 0\n-1 -2 0\n",
        "no-suffix": "p cnf 1 2\n1 0\n-1 0\n",
        "weighted.cnf": "p wcnf 1 2 9\n3 1 0\n2 -1 0\n",
        "deep/huge.wcnf": f"{2**62 + 1} 1 0\n{2**62 + 2} -1 0\n",
        "graph.txt": "3 3\n1 2 1\n2 3 5\n1 3 -1\n",
        "hard.lbm": "a & ~b\n",
        "soft.lbm": "0.1: a\n0.3: ~a\n",
        "rules.qbbn": 'load sick from "../facts.csv"\nquery sick(who: ann)\n',
        "lost.qbbn": '\nload sick from "none.csv"\nquery sick(who: ann)\n',
        "typo.cnf": "p cnf 1 1\n2x 0\n",
        "../facts.csv": "who: person,probability\nann,0.25\n",
        "README.md": "p cnf 1 1\n",
        "pairs.csv": "a,b\n1,2\n",
        "notes.txt": "to do\n",
    }
    Path("in/deep").mkdir(parents=True)
    for name, text in files.items():
        Path("in", name).write_text(text)
    Path("in/packed.CNF.gz").write_bytes(gzip.compress(files["a.cnf"].encode()))
    answer = {"query": "sick(who: ann)", "probability": pytest.approx(0.25)}
    return {
        "in/a.cnf": {"command": "sat", "assignment": [1, -2]},
        "in/packed.CNF.gz": {"status": "SATISFIABLE", "assignment": [1, -2]},
        "in/no-suffix": {"status": "UNSATISFIABLE"},
        "in/weighted.cnf": {"command": "maxsat", "cost": 2},
        "in/deep/huge.wcnf": {"status": "OPTIMUM FOUND", "cost": 2**62 + 1},
        "in/graph.txt": {"command": "maxcut", "cut": 6},
        "in/hard.lbm": {"command": "sat", "assignment": {"a": True, "b": False}},
        "in/soft.lbm": {"command": "maxsat", "cost_text": "0.1"},
        "in/rules.qbbn": {
            "answers": [
                answer
                | {"exact": True, "error": None}
                | dict.fromkeys(("low", "high"), answer["probability"])
            ]
        },
        "in/lost.qbbn": {"error": "in/lost.qbbn:2: there is no file in/none.csv"},
        "in/typo.cnf": {"error": "in/typo.cnf:2: expected a literal, found '2x'"},
    }


def assert_holds(output, expected):
    found = lines(output)
    assert {
        name: {key: found[name].get(key) for key in expected[name]} for name in found
    } == expected


def endless(name="endless.cnf"):
    Path(name).write_text(naive.dimacs(naive.pigeons(20)))
    return name


def lines(output="out.jsonl"):
    """By file. It fails if a line is not whole, or if a file has two."""
    text = Path(output).read_text()
    found = {line["file"]: line for line in map(json.loads, text.splitlines())}
    assert len(found) == text.count("\n")
    return found


def line_count(output="out.jsonl"):
    return Path(output).read_bytes().count(b"\n") if Path(output).exists() else 0


def batch(files, output="out.jsonl", **options):
    return lbmsolve.run_batch(files, output, **{"jobs": 1} | options)
