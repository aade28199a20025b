"""Large QBBN jobs through the command line, start-up included: python -m bench.qbbn_scale"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

from bench import qbbn_models as models

# Each job's rules, flags, and target in seconds.
JOBS = {
    "small": (lambda: models.diagnosis(15, 6, 3), [], 1),
    "diagnosis-600": (lambda: models.diagnosis(600, 100, 15), ["--method", "exact"], 10),
    "smokers-1000": (lambda: models.smokers(1000, 2), [], 20),
    "smokers-1000-observed-200": (lambda: models.smokers(1000, 200), [], 20),
    "grid-20": (lambda: models.grid(20), [], 20),
    "grid-20-observed": (lambda: models.grid(20, observe_corner=True), [], 20),
    "million-facts": (lambda: models.family_tree(1_000_000), [], 3),
    "bp-million-quantified": (lambda: models.dense(1000), ["--method", "bp"], 20),
    "bp-million-lines": (lambda: models.layered(1_000_000), ["--method", "bp"], 20),
    "noisy-or-10000": (lambda: models.wide_gate(10_000, weighted=False), [], 20),
    "log-linear-10000": (lambda: models.wide_gate(10_000, weighted=True), [], 20),
    "chain-100000": (lambda: models.chain(100_000), [], 20),
}
MAX_BYTES, MAX_ERROR = 2e9, 0.01


def measure(name: str, folder: Path) -> str:
    make, flags, target = JOBS[name]
    rules = make()
    if isinstance(rules, tuple):
        rules, facts = rules
        (folder / "facts.csv").write_text(facts)
    (folder / "job.qbbn").write_text(rules)
    command = [sys.executable, "-m", "lbmsolve", "query", folder / "job.qbbn", "--json", *flags]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        memory = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
    seconds, result = time.perf_counter() - started, json.loads(output)
    sampled = result["answers"] if result["method"] == "sample" else []
    error = max((answer["error"] or 0 for answer in sampled), default=0)
    outcome = result["method"] + f", ±{error:.4f}" * bool(error)
    widths = [answer["high"] - answer["low"] for answer in result["answers"] if not answer["exact"]]
    outcome += f", median width {statistics.median(widths):.3f}" if error > MAX_ERROR else ""
    outcome += "" if result["converged"] else ", not converged"
    met = "yes" if seconds < target and memory < MAX_BYTES and error <= MAX_ERROR else "NO"
    return f"| {name} | {outcome} | {seconds:.2f} | {memory / 1e6:.0f} | {met} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns for the names")
    patterns = parser.parse_args().only
    print("| Job | Answer | Seconds | MB | Within target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in JOBS:
            if any(fnmatch(name, pattern) for pattern in patterns):
                print(measure(name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
