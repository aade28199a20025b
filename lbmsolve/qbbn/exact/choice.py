"""Which exact method a part of the network gets."""

import math
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from lbmsolve.qbbn.exact import diagrams, findings, junction
from lbmsolve.qbbn.gates import NEVER, Gates, Posterior, ancestry, components, prior, size
from lbmsolve.qbbn.limits import Budget, OutOfTimeError, TooHardError
from lbmsolve.qbbn.rewrite import unroll_small_cycles
from lbmsolve.qbbn.simplify import ImpossibleError, simplify

# A tree of this size is worth loading the compiled message passing for.
_LARGE_TREE = 5_000
_FEW_GATES = 12
# Whether a diagram will be small is found only by building it, so it gets little of the time.
_DIAGRAM_SHARE = 0.3
_QUICK_SECONDS = 0.3
_BEFORE_SAMPLING = 0.8


def solve(
    gates: Gates, asked: Collection[int], budget: Budget
) -> tuple[list[Posterior], list[tuple[Gates, TooHardError]]]:
    """The parts that could be done exactly within the budget, and the others with the reason."""
    solved, unsolved = [], []
    trees: Gates = {}
    tiny: Gates = {}
    others = []
    lone = Posterior({}, 0.0)
    large = size(gates) > _LARGE_TREE
    for part, is_tree in components(gates):
        node, gate = next(iter(part.items()))
        if len(part) == 1 and is_tree and gate.observed is None:
            lone.probabilities[node] = math.exp(prior(gate)[0])
        elif is_tree and (large or _has_wide_weights(part)) and _passes_messages_exactly(part):
            trees |= part
        elif len(part) <= _FEW_GATES and not ancestry(part, part).cycles:
            tiny |= part
        else:
            others.append(part)
    if trees:
        from lbmsolve.qbbn.propagation import propagate

        solved.append(propagate(trees, True, budget))
    if tiny:
        solved.append(junction.solve(tiny, asked, math.inf, budget))
    # Some time is held back, so that a part that overruns can still be sampled.
    held = replace(
        budget, deadline=time.monotonic() + (budget.deadline - time.monotonic()) * _BEFORE_SAMPLING
    )
    for done, part in enumerate(sorted(others, key=size)):
        try:
            held.check()
            solved.append(
                _solve_part(part, asked, held.share(1 if done + 1 == len(others) else 0.5))
            )
        except TooHardError as reason:
            unsolved.append((part, reason))
        except OutOfTimeError:
            budget.check()
            unsolved.append((part, TooHardError("it would overrun the time limit")))
    return [lone, *solved], unsolved


def _has_wide_weights(gates: Gates) -> bool:
    return any(gate.bias is not None and len(gate.rules) > 16 for gate in gates.values())


def _passes_messages_exactly(tree: Gates) -> bool:
    from lbmsolve.qbbn.propagation import is_exact_on_a_tree

    return all(map(is_exact_on_a_tree, tree.values()))


def _solve_part(gates: Gates, asked: Collection[int], budget: Budget) -> Posterior:
    try:
        return _solve_whole(gates, asked, budget)
    except TooHardError:
        observed = [node for node, gate in gates.items() if gate.observed is not None]
        core = set(ancestry(gates, observed).sequence)
        if ancestry(gates, gates).cycles or all(n in core for n in gates if n in asked):
            raise
        return _solve_one_by_one(gates, asked, core, budget)


def _solve_whole(gates: Gates, asked: Collection[int], budget: Budget) -> Posterior:
    # However little time is left, an exact answer that is quick beats starting to sample.
    seconds = max(budget.left(), _QUICK_SECONDS)
    if findings.applies(gates):
        sweep = findings.seconds_needed(gates)
        if sweep > _QUICK_SECONDS * 5:
            with suppress(TooHardError):
                return junction.solve(gates, asked, min(seconds, sweep), budget)
        with suppress(TooHardError):
            return findings.solve(gates, asked, seconds, budget)
    unrolled, cyclic = unroll_small_cycles(gates)
    if not cyclic:
        try:
            return junction.solve(unrolled, asked, seconds, budget)
        except TooHardError:
            if unrolled is gates and not _has_wide_weights(gates):
                raise
    return diagrams.solve(gates, asked, seconds * _DIAGRAM_SHARE, budget)


def _solve_one_by_one(
    gates: Gates, asked: Collection[int], core: set[int], budget: Budget
) -> Posterior:
    """Queries below the evidence tangle the network only when they are all in it together.

    Each is instead a ratio of evidence, with the query observed false: a noisy OR then factors.
    """
    evidence = [
        n if gate.observed else ~n for n, gate in gates.items() if gate.observed is not None
    ]
    rest = [node for node in gates if node in asked and node not in core]
    found = _given(gates, evidence, core.intersection(asked), budget)
    started = time.monotonic()
    for done, node in enumerate(rest):
        if (time.monotonic() - started) * (len(rest) - done) > max(done, 2) * budget.left():
            raise TooHardError("its queries are too many to take one at a time")
        try:
            log_joint = _given(gates, [*evidence, ~node], (), budget).log_evidence
        except ImpossibleError:
            log_joint = NEVER
        found.probabilities[node] = -math.expm1(log_joint - found.log_evidence)
    return found


def _given(gates: Gates, evidence: list[int], asked: Collection[int], budget: Budget) -> Posterior:
    simple = simplify(gates, evidence, asked)
    solved, unsolved = solve(simple.gates, asked, budget)
    if unsolved:
        raise unsolved[0][1]
    probabilities = {node: float(value) for node, value in simple.known.items()}
    for part in solved:
        probabilities |= {n: p for n, p in part.probabilities.items() if n in asked}
    return Posterior(probabilities, simple.log_evidence + sum(p.log_evidence for p in solved))
