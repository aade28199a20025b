"""Which exact method a part of the network gets."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import TypeVar

from lbmsolve.qbbn.exact import diagrams, findings, junction
from lbmsolve.qbbn.gates import (
    Gates,
    Posterior,
    ancestry,
    components,
    log_add,
    parents,
    prior,
    size,
    variable,
)
from lbmsolve.qbbn.rewrite import unroll_small_cycles
from lbmsolve.qbbn.simplify import ImpossibleError, simplify
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.supervisor import Budget, OutOfTimeError

# A tree of this size is worth loading the compiled message passing for.
_LARGE_TREE = 5_000
_FEW_GATES = 12
_FEW_CONDITIONS = 5
# Whether a diagram will be small is found only by building it, so it gets little of the time.
_DIAGRAM_SHARE = 0.3
_QUICK_SECONDS = 0.3
_BEFORE_SAMPLING = 0.8

Job = TypeVar("Job")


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
    held = replace(budget, deadline=time.monotonic() + budget.to_deadline() * _BEFORE_SAMPLING)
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
        if ancestry(gates, gates).cycles:
            raise
        evidence = [n if g.observed else ~n for n, g in gates.items() if g.observed is not None]
        ancestors = set(ancestry(gates, map(variable, evidence)).sequence)
        if any(node in asked and node not in ancestors for node in gates):
            return _solve_one_by_one(gates, evidence, asked, ancestors, budget)
        above = {p for gate in gates.values() if gate.observed is None for p in parents(gate)}
        if not 0 < len(above) <= _FEW_CONDITIONS:
            raise
        return _solve_by_cases(gates, evidence, asked, sorted(above), budget)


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
            if unrolled is gates and not (
                _has_wide_weights(gates) or diagrams.has_few_causes(gates)
            ):
                raise
    return diagrams.solve(gates, asked, seconds * _DIAGRAM_SHARE, budget)


def _solve_one_by_one(
    gates: Gates, evidence: list[int], asked: Collection[int], ancestors: set[int], budget: Budget
) -> Posterior:
    """Queries below the evidence tangle the network only when they are all in it together.

    Each is instead a ratio of evidence, with the query observed false: a noisy OR then factors.
    """
    found = _given(gates, evidence, ancestors.intersection(asked), budget)
    for node in _paced([node for node in gates if node in asked and node not in ancestors], budget):
        found.probabilities[node] = 1.0
        with suppress(ImpossibleError):
            log_joint = _given(gates, [*evidence, ~node], (), budget).log_evidence
            found.probabilities[node] = -math.expm1(log_joint - found.log_evidence)
    return found


def _solve_by_cases(
    gates: Gates, evidence: list[int], asked: Collection[int], above: list[int], budget: Budget
) -> Posterior:
    """Given a few shared risk factors, the causes of findings are independent again."""
    wanted, cases = {node for node in gates if node in asked}, []
    for literals in _paced(list(product(*((node, ~node) for node in above))), budget):
        with suppress(ImpossibleError):
            cases.append(_given(gates, [*evidence, *literals], wanted, budget))
    if not cases:
        raise ImpossibleError
    total = reduce(log_add, (case.log_evidence for case in cases))
    probabilities = {
        node: sum(case.probabilities[node] * math.exp(case.log_evidence - total) for case in cases)
        for node in wanted
    }
    return Posterior(probabilities, total)


def _paced(jobs: list[Job], budget: Budget) -> Iterator[Job]:
    """Gives up as soon as the pace so far shows that the rest would not fit."""
    started = time.monotonic()
    for done, job in enumerate(jobs):
        if done and (time.monotonic() - started) * (len(jobs) - done) > done * budget.left():
            raise TooHardError(f"its {len(jobs):,} separate cases would take too long")
        yield job


def _given(gates: Gates, evidence: list[int], asked: Collection[int], budget: Budget) -> Posterior:
    simple = simplify(gates, evidence, asked)
    solved, unsolved = solve(simple.gates, asked, budget)
    if unsolved:
        raise unsolved[0][1]
    probabilities = {node: float(value) for node, value in simple.known.items()}
    for part in solved:
        probabilities |= {n: p for n, p in part.probabilities.items() if n in asked}
    return Posterior(probabilities, simple.log_evidence + sum(p.log_evidence for p in solved))
