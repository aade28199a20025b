"""How often intervals hold the exact answer, on seeded problems kept from the exact methods.

python -m bench.coverage. To add a family, enter it in `FAMILIES`.
"""

import argparse
import math
import random
import statistics
import time
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from itertools import pairwise
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from bench import qbbn_models as models
from bench import reasoning_coverage as reasoning
from lbmsolve.counting.estimation import estimate
from lbmsolve.counting.intervals import Goal
from lbmsolve.counting.junction import Exact
from lbmsolve.counting.tables import Table
from lbmsolve.qbbn.api import Network
from lbmsolve.qbbn.warm import warm
from lbmsolve.support.supervisor import Budget

SECONDS, TOLERANCE = 0.15, 0.02


class Interval(NamedTuple):
    truth: float
    low: float
    high: float
    proven: bool = False

    @property
    def holds(self) -> bool:
        # The exact answer is itself rounded.
        return bool(self.low - 1e-12 <= self.truth <= self.high + 1e-12)


def query(rules: Callable[[random.Random], str], widest: int, seed: int) -> list[Interval]:
    """`widest` keeps the mini-buckets from being exact."""
    network = Network.parse(rules(random.Random(seed)))
    truth = network.query(method="exact")
    with (
        patch("lbmsolve.qbbn.sampling.proposals._WIDEST", widest),
        patch("lbmsolve.qbbn.api.DEFAULT_SECONDS", SECONDS),
    ):
        found = network.query(method="sample", seed=seed, tolerance=TOLERANCE)
    return [Interval(truth[a.query], a.low, a.high) for a in found.answers if not a.exact]


def hidden_mode(rng: random.Random) -> str:
    """A rare fault competes with long patterns of common causes."""
    count = rng.randint(14, 24)
    lines = [f"0.5: c{i}\nquery c{i}" for i in range(count)]
    lines.append(f"{2.0 ** -(count + rng.uniform(-4, 6)):.3g}: fault\nfault -> alarm")
    for _ in range(rng.randint(1, 3)):
        lines.append(" & ".join(f"{rng.choice(['', '~'])}c{i}" for i in range(count)) + " -> alarm")
    return "\n".join([*lines, "observe alarm", "query fault"])


def parity(rng: random.Random) -> str:
    """Bits seen through parity checks that seldom lie."""
    lines = [f"{rng.uniform(0.1, 0.9):.2f}: b{i}\nquery b{i}" for i in range(12)]
    for check in range(rng.randint(6, 10)):
        carry, *rest = (f"b{i}" for i in rng.sample(range(12), 3))
        for bit in rest:
            odd = f"x{check}_{bit}"
            lines.append(f"{carry} & ~{bit} -> {odd}\n~{carry} & {bit} -> {odd}")
            carry = odd
        lines.append(
            f"{rng.choice(['', '~'])}{carry} -> s{check}\n1e-4: s{check}\nobserve s{check}"
        )
    return "\n".join(lines)


def rare_evidence(rng: random.Random) -> str:
    return models.diagnosis(16, 5, rng.randint(3, 7), rng.randrange(10**9))


def cycles(rng: random.Random) -> str:
    return models.smokers(12, rng.randint(0, 9), rng.randrange(10**9))


def rare_cycles(rng: random.Random) -> str:
    """A ring that is seen to be lit, though what lights it is rare."""
    names = [f"r{i}" for i in range(rng.randint(4, 11))]
    lines = [f"{10 ** -rng.uniform(2, 7):.2g}: {name}\nquery {name}" for name in names]
    lines += [f"{rng.uniform(0.3, 0.95):.2f}: {a} -> {b}" for a, b in pairwise([*names, "r0"])]
    return "\n".join([*lines, "0.9: r1 -> lit", "observe lit"])


def log_linear(rng: random.Random) -> str:
    lines = []
    for node in range(24):
        lines.append(f"weight {rng.gauss(0, 1):.2f}: v{node}")
        for parent in rng.sample(range(node), min(node, 3)):
            lines.append(
                f"weight {rng.gauss(0, 1.5):.2f}: {rng.choice(['', '~'])}v{parent} -> v{node}"
            )
        lines.append(f"{'observe' if node > 4 and rng.random() < 0.5 else 'query'} v{node}")
    return "\n".join(lines)


def spin_glass(of_sum: bool, seed: int) -> list[Interval]:
    """Tables alone: the marginals, or the log partition function with its proven bound."""
    rng = np.random.default_rng(seed)
    strength = rng.choice([0.3, 1, 3])
    scopes = [(node,) for node in range(20)]
    scopes += [tuple(rng.choice(20, 2, False).tolist()) for _ in range(50)]
    tables = [Table(scope, rng.normal(0, strength, (2,) * len(scope))) for scope in scopes]
    log_sum, marginals = Exact(tables, math.inf, Budget()).marginals(range(20))
    goal = Goal(1, 0.05) if of_sum else Goal(TOLERANCE)
    found = estimate(tables, range(20), goal, rng, Budget(goal=time.monotonic() + SECONDS), 3)
    if of_sum:
        proof = Interval(log_sum, -math.inf, found.log_bound, proven=True)
        return [Interval(log_sum, found.log_low, found.log_high), proof]
    return [Interval(marginals[node], found.low[node], found.high[node]) for node in range(20)]


def as_intervals(family: Callable[[int], reasoning.Intervals], seed: int) -> list[Interval]:
    return [Interval(*each) for each in family(seed)]


FAMILIES: dict[str, Callable[[int], list[Interval]]] = {
    "query: hidden modes": partial(query, hidden_mode, 4),
    "query: parity": partial(query, parity, 4),
    "query: rare evidence": partial(query, rare_evidence, 5),
    "query: cycles": partial(query, cycles, 4),
    "query: rare causes on a cycle": partial(query, rare_cycles, 6),
    "query: log-linear": partial(query, log_linear, 4),
    "tables: marginals": partial(spin_glass, False),
    "tables: log partition function": partial(spin_glass, True),
}
FAMILIES |= {name: partial(as_intervals, each) for name, each in reasoning.FAMILIES.items()}


class Coverage(NamedTuple):
    intervals: int
    covered: float
    proofs: int
    proofs_broken: int
    median_width: float


def measure(name: str, problems: int) -> Coverage:
    found = [interval for seed in range(problems) for interval in FAMILIES[name](seed)]
    proofs = [interval for interval in found if interval.proven]
    sampled = [interval for interval in found if not interval.proven]
    return Coverage(
        len(sampled),
        statistics.mean([interval.holds for interval in sampled] or [1]),
        len(proofs),
        sum(not interval.holds for interval in proofs),
        statistics.median(interval.high - interval.low for interval in sampled or proofs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=250, help="for each family")
    parser.add_argument("--only", default="*", help="a pattern for the families' names")
    options = parser.parse_args()
    warm()
    print("| Family | 95% intervals | Covered | Median width | Proofs | Wrong | CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    failed = False
    for name in (name for name in FAMILIES if fnmatch(name, options.only)):
        started = time.process_time()
        count, covered, proofs, broken, width = measure(name, options.problems)
        cells = f"{count:,} | {covered:.2%} | {width:.3f} | {proofs:,} | {broken}"
        print(f"| {name} | {cells} | {time.process_time() - started:.0f} |", flush=True)
        failed |= covered < 0.95 or broken > 0
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()
