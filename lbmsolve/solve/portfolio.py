"""Who gets how much of which core, judged from the clauses' structure and the progress made."""

from collections.abc import Iterable

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.solve.forecast import ProofForecast
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.support.arrays import Array

PROVER = "prover"
_LITERALS_FOR_SURVEYS, _VARIABLES_FOR_SURVEYS_ALONE = 10_000, 2000
# The prover's share for hard clauses that do not look random.
_STRUCTURED = 0.85
# And for soft clauses that are not glassy, before progress is taken into account.
_PARTIAL = 0.5
# A gap between the bounds of this many average clauses is one that cores may soon close.
_NEAR = 4
_MOST_LINEAR_LITERALS = 3_000_000
# For one core: each engine's name, or PROVER, and its share of the time. The first starts.
# The engines' shares are of what the prover leaves.
Shares = dict[str, float]


def plan_cores(clauses: Clauses, engine: str, cores: int) -> list[Shares]:
    if engine not in ("auto", "rbm"):
        return [{engine: 1.0}] * cores
    engines = _engine_shares(clauses)
    if engine == "rbm":
        return [engines] * cores
    share = _prover_share(clauses)
    if cores == 1:
        return [{PROVER: share} | engines]
    # A prover runs on one core only. There it takes what it is due of all of them.
    plan = [{PROVER: min(1.0, share * cores)} | engines] + [engines] * (cores - 1)
    if share == _STRUCTURED:
        plan[1] = {PROVER: 0.5 if cores == 2 else 1.0} | engines
    return plan


def prover_share_now(planned: float, shared: SharedState, forecast: ProofForecast) -> float:
    """More than was planned, when only a proof can end the run or one looks near."""
    best, clauses, seconds = shared.best, shared.task.clauses, shared.search_seconds()
    if not clauses.soft_total:
        if planned >= 0.5:  # Where a prover can win, local search wins early or not at all.
            return 1 - (1 - planned) * max(0.3, 1 / (1 + seconds / 3))
        return 0.5 if shared.deadline == np.inf and seconds > 300 else planned
    if best is None:
        return planned
    if shared.deadline == np.inf:
        stalled = seconds > 1 + 5 * best.seconds
        return max(planned, 0.9 if stalled else 0.5)
    if planned < _PARTIAL:
        is_near = (best.cost - shared.lower_bound) * len(clauses) <= _NEAR * clauses.soft_total
        return 0.5 if is_near else planned
    # The longer the cost has stood, the more a likely proof is worth.
    idle = 1 - best.seconds / max(seconds, best.seconds, 1e-9)
    return min(0.9, planned * (0.15 + forecast.chance(best.cost) * (0.25 + 1.5 * idle)))


def engine_share_now(
    name: str, planned: float, gains: Iterable[float], shared: SharedState
) -> float:
    """More than was planned for an engine that has lately improved the best assignment."""
    if shared.best is None:
        # Flips find a first assignment sooner, or else the prover does.
        return planned / 4 if name == "repair" else planned
    latest = max(shared.best.seconds, shared.search_seconds() / 2)
    return planned + 0.6 * sum(min(1.0, seconds / (latest or 1)) ** 3 for seconds in gains)


def may_be_linear(clauses: Clauses) -> bool:
    """Hard clauses under a linear cost, with no more of either than HiGHS can take."""
    if len(clauses.literals) > _MOST_LINEAR_LITERALS or not 0 < clauses.soft_total < 2**50:
        return False
    return bool(clauses.hard.any() and (clauses.lengths[~clauses.hard] <= 1).all())


def linear_delay(clauses: Clauses) -> float:
    """Several times as long as it takes to find that the linear search is of no use."""
    return 0.5 + 6e-6 * len(clauses.literals)


def linear_share_now(spent_in_vain: float, shared: SharedState) -> float:
    """Over half at first. It fades without gains, and later if nobody has an assignment."""
    patience = (0.5 if shared.best else 4) + 0.1 * shared.search_seconds()
    return 0.6 / (1 + (spent_in_vain / patience) ** 3)


def _engine_shares(clauses: Clauses) -> Shares:
    if clauses.hard.all():
        if not _looks_random(clauses):
            return {"focused": 0.95, "gibbs": 0.05}
        # `survey` gives half its time to the focused walk, and all if surveys are of no use.
        if clauses.variable_count >= _VARIABLES_FOR_SURVEYS_ALONE:
            return {"survey": 1.0}
        worth_trying = len(clauses.literals) >= _LITERALS_FOR_SURVEYS
        return {"focused": 0.65, "survey": 0.35} if worth_trying else {"focused": 1.0}
    if clauses.hard.mean() > 0.5:
        return {"focused": 0.4, "repair": 0.6}
    if clauses.hard.any():
        return {"focused": 0.4, "repair": 0.55, "gibbs": 0.05}
    if _is_glassy(clauses):
        return {"gibbs": 1.0}
    return {"gibbs": 0.5, "focused": 0.35, "repair": 0.15}


def _prover_share(clauses: Clauses) -> float:
    if not clauses.hard.all():
        return 0.03 if _is_glassy(clauses) else _PARTIAL
    if not _looks_random(clauses):
        return _STRUCTURED
    # Resolution proofs of random formulas grow exponentially: past a few hundred variables
    # there is no hope of one, unless there are far more clauses than could be satisfied.
    length = len(clauses.literals) / len(clauses)
    crowding = len(clauses) / clauses.variable_count / (2 ** min(length, 64) * np.log(2))
    return 0.5 if clauses.variable_count * (length - 2) < 330 or crowding > 1.1 else 0.03


def _is_glassy(clauses: Clauses) -> bool:
    """Soft clauses with no logical structure: MaxCut and random MaxSAT. Annealing wins on these."""
    lengths = clauses.lengths
    return not clauses.hard.any() and ((lengths == 2).mean() > 0.99 or _looks_random(clauses))


def _looks_random(clauses: Clauses) -> bool:
    """Clauses of one length, whose literals occur and meet about as chance would have it."""
    if not clauses.evenly_long or clauses.is_sparse:
        return False
    counts = np.bincount(2 * np.abs(clauses.literals) + (clauses.literals < 0))[2:]
    if not 0.5 < counts.var() / counts.mean() < 2:
        return False
    # A circuit's literals can be as even, but the clauses of a gate share their variables.
    starts = clauses.starts[:-1][clauses.lengths > 1]
    first, second = np.abs(clauses.literals[starts]), np.abs(clauses.literals[starts + 1])
    by_chance = _repeated_pairs(first, np.random.default_rng(0).permutation(second))
    return _repeated_pairs(first, second) <= 3 * by_chance + 0.02 * len(first)


def _repeated_pairs(first: Array, second: Array) -> int:
    pairs = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    return int(np.count_nonzero(np.diff(np.sort(pairs)) == 0))
