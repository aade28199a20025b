"""Count each file that an index lists, under a limit of CPU time, and check the counts.

    python -m bench.counting FOLDER/index.csv --seconds 10 --out results.csv

The index has the columns `file` and `log10_count`. Every third file is held out of tuning.
"""

import argparse
import csv
import math
import re
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
from xopen import xopen

from lbmsolve.counting.dnnf.compiler import Compiler, warm
from lbmsolve.logic.clauses import Clauses


def read(path):
    """Clauses, log weights and projection, from the Model Counting Competition's format."""
    count, body, shown, weights = 0, [], None, {}
    with xopen(path, "rt", threads=0, errors="replace") as lines:
        for line in lines:
            if line.startswith("c p show"):
                shown = (shown or []) + [int(word) - 1 for word in line.split()[3:-1]]
            elif line.startswith("c p weight"):
                literal, weight = line.split()[3:5]
                weights[int(literal)] = Fraction(weight)
            elif line.startswith("p"):
                count = int(line.split()[2])
            elif not line.startswith("c"):
                body.append(line)
    tokens = np.array("".join(body).split(), np.int32)
    ends = np.flatnonzero(tokens == 0)
    starts = np.append(0, ends - np.arange(len(ends)))
    clauses = Clauses.from_flat(tokens[tokens != 0], starts, count)
    logs = np.zeros((count, 2)) if weights else None
    for literal in {*weights, *(-each for each in weights)}:
        weight = weights[literal] if literal in weights else 1 - weights[-literal]
        logs[abs(literal) - 1, int(literal < 0)] = math.log(weight) if weight else -math.inf
    return clauses, logs, None if shown is None else np.isin(np.arange(count), shown)


def measure(path, seconds, keep_circuit):
    """The base-10 logarithm of the count, or None; and the CPU time, reading included."""
    start = time.process_time()
    clauses, logs, projection = read(path)
    compiler = Compiler(clauses, log_weights=logs, projection=projection, keep_circuit=keep_circuit)
    found = None
    if compiler.run(stop=lambda: time.process_time() - start > seconds):
        found = (
            math.log10(compiler.count()) if logs is None else compiler.log_count() / math.log(10)
        )
    return found, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("index", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--part", choices=["tuned", "held-out"])
    parser.add_argument("--match", default="", help="only the files that this pattern is found in")
    parser.add_argument("--circuit", action="store_true", help="keep the circuit too")
    parser.add_argument("--out", type=Path, help="a CSV file to append to")
    options = parser.parse_args()
    warm()
    scores = []
    for number, row in enumerate(csv.DictReader(options.index.read_text().splitlines())):
        part = "held-out" if number % 3 == 2 else "tuned"
        if options.part not in (None, part) or not re.search(options.match, row["file"]):
            continue
        found, spent = measure(options.index.parent / row["file"], options.seconds, options.circuit)
        verdict = "unknown" if found is None or spent > options.seconds else "right"
        if found is not None and abs(found - float(row["log10_count"])) > 1e-5:
            verdict = "WRONG"
        scores.append(spent if verdict == "right" else 2 * options.seconds)
        line = f"{row['file']},{part},{verdict},{spent:.2f}"
        print(line, flush=True)
        if options.out:
            with options.out.open("a") as results:
                print(line, file=results)
    counted = sum(score <= options.seconds for score in scores)
    print(f"counted {counted} of {len(scores)}, PAR-2 {np.mean(scores):.2f} s")


if __name__ == "__main__":
    main()
