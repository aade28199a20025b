"""Who gets how much of which core, judged from the clauses' structure alone."""

import numpy as np

from lbmsolve.logic.clauses import Clauses

PROVER = "prover"
# For one core: each engine's name, or PROVER, and its share of the time. The first starts.
Shares = dict[str, float]


def plan_cores(clauses: Clauses, engine: str, cores: int) -> list[Shares]:
    if engine not in ("auto", "rbm"):
        return [{engine: 1.0}] * cores
    engines = _engine_shares(clauses)
    if engine == "rbm":
        return [engines] * cores
    # The prover runs on one core only. There it takes what it is due of all of them.
    due = min(1.0, _prover_share(clauses) * (1 if cores == 1 else 2 * cores))
    first = {PROVER: due} | {name: share * (1 - due) for name, share in engines.items()}
    return [first] + [engines] * (cores - 1)


def _engine_shares(clauses: Clauses) -> Shares:
    if clauses.hard.all():
        return {"focused": 0.95, "gibbs": 0.05}
    if clauses.hard.any():
        return {"focused": 0.85, "gibbs": 0.15}
    return {"gibbs": 0.85, "focused": 0.15}


def _prover_share(clauses: Clauses) -> float:
    if not clauses.hard.all():
        return 0.5
    if not _looks_random(clauses):
        return 0.85
    # Resolution proofs of random formulas grow exponentially: past a few hundred variables
    # there is no hope of one, unless there are far more clauses than could be satisfied.
    length = len(clauses.literals) / len(clauses)
    crowding = len(clauses) / clauses.variable_count / (2**length * np.log(2))
    return 0.5 if clauses.variable_count * (length - 2) < 330 or crowding > 1.1 else 0.03


def _looks_random(clauses: Clauses) -> bool:
    """Clauses of one length, in which the literals occur as evenly as chance would have it."""
    if not clauses.evenly_long:
        return False
    counts = np.bincount(clauses.literals + clauses.variable_count)
    return bool(0.5 < counts.var() / counts.mean() < 2)
