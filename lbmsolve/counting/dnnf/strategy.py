"""How effort is shared between simplifying, decomposing and searching.

An easy problem must not pay for heavy preparation, so preparation comes in rounds that grow with
the search. The search starts again only when a round has made the problem clearly easier.
"""

import math
from collections.abc import Callable, Generator
from functools import partial
from itertools import count

import numpy as np

from lbmsolve.counting.dnnf.decomposition import Decomposition, decompose, primal_graph
from lbmsolve.counting.dnnf.elimination import eliminated
from lbmsolve.counting.dnnf.formula import HIDDEN, Formula
from lbmsolve.counting.dnnf.probing import (
    SLICE,
    Simplifying,
    find_model,
    probed,
    vivified,
    with_definitions,
)
from lbmsolve.counting.dnnf.search import FINISHED, PAUSED
from lbmsolve.counting.dnnf.trace import Trace
from lbmsolve.support.arrays import Array

_SMALL = 2000  # literals, up to which a search is tried before any preparation
_SMALL_WORK = 1_000_000  # for that search
_LONGEST = 500  # literals in a clause; the search takes quadratic time on one, so it is split
_GATE_WIDTH = 8  # of the parts
_FIRST_WORK = 30_000_000  # for each kind of preparation in the first round
_GROWTH = 4  # of that work, from round to round
_SEARCH_SHARE = 5  # a round's search, in units of that work
_FEWER = 0.85  # variables, as a fraction, for which the search starts again
_CHEAPER = 0.975  # the same for the logarithm of a decomposition's cost
_ADDED_CLAUSES = (0, 0, 4, 16, 16, 32)  # by turn, that eliminating a hidden variable may cost
_ELIMINATION_ROUNDS = 100  # in a turn
_DECOMPOSITION_WORK = 200_000_000  # for one attempt, which is one slice
_DEPTH_WEIGHTS = 200.0, 1e7  # the least and most that depth in the decomposition can count for

Steps = Generator[int, None, int]


def compiling(
    formula: Formula, new_trace: Callable[[Formula, Array], Trace]
) -> Generator[int, None, bool]:
    """Yields the work of each slice. Returns whether there is a world, once the last trace ends."""
    if formula.is_refuted:
        return False
    if len(formula.codes) <= _SMALL:
        outcome = yield from _search(new_trace(formula, np.zeros(len(formula.roles))), _SMALL_WORK)
        if outcome != PAUSED:
            return outcome == FINISHED
    formula = formula.with_clauses_split(_LONGEST, _GATE_WIDTH)
    searched = math.inf, math.inf
    for turn in count():
        work = _FIRST_WORK * _GROWTH**turn
        formula = yield from _simplified(formula, work)
        if formula.is_refuted:
            return False
        tree = yield from _decomposed(formula, work, turn)
        if formula.variable_count < _FEWER * searched[0] or tree.log_cost < _CHEAPER * searched[1]:
            searched = formula.variable_count, tree.log_cost
            trace = new_trace(*_ordered(formula, tree))
        if (outcome := (yield from _search(trace, _SEARCH_SHARE * work))) != PAUSED:
            break
    return outcome == FINISHED


def _search(trace: Trace, work: int) -> Steps:
    limit, outcome = trace.work + work, PAUSED
    while outcome == PAUSED and (before := trace.work) < limit:
        outcome = trace.advance(min(SLICE, work))
        if outcome == PAUSED:
            yield trace.work - before
    return outcome


def _simplified(formula: Formula, work: int) -> Simplifying:
    formula = yield from probed(formula, work // 4, work // 2)
    for turn, added in enumerate(_ADDED_CLAUSES):
        size, is_projected = len(formula.codes), HIDDEN in formula.roles
        steps = [
            partial(_without_defined, added=added),
            # A defined variable has no blocked clauses, so these are sought first.
            *[partial(with_definitions, work=work)] * (is_projected and turn == 2),
            partial(vivified, work=work // 6),
            partial(probed, work=work // 12),
        ]
        for step in steps:
            if formula.is_refuted:
                return formula
            formula = yield from step(formula)
        if not is_projected and (turn == 2 or len(formula.codes) > 0.98 * size):
            break
    return formula


def _without_defined(formula: Formula, added: int) -> Simplifying:
    candidates = np.ones(formula.variable_count, bool)
    for _ in range(_ELIMINATION_ROUNDS):
        formula, candidates, spent = eliminated(formula, candidates, added)
        yield spent
        if formula.is_refuted or not candidates.any():
            break
    return formula


def _decomposed(formula: Formula, work: int, turn: int) -> Generator[int, None, Decomposition]:
    """The best of several attempts, which take no longer than the search that they promise."""
    graph, spent = primal_graph(formula), 0
    best: Decomposition | None = None
    attempts = count(turn << 20)
    while best is None or math.log2(spent) < min(math.log2(work), best.log_cost):
        found = decompose(formula, graph, next(attempts), min(2 * work, _DECOMPOSITION_WORK))
        yield found.work
        spent += found.work
        if best is None or found.log_cost < best.log_cost:
            best = found
    return best


def _ordered(formula: Formula, tree: Decomposition) -> tuple[Formula, Array]:
    """Numbered so that each subtree is a run of variables, and with their priorities."""
    counted = formula.roles != HIDDEN
    size = max(int(counted.sum()), 1)
    # The narrower the decomposition, the more it is trusted (Korhonen and Järvisalo 2021).
    weight = np.clip(100 * math.exp(min(size / max(tree.width, 1), 50)) / size, *_DEPTH_WEIGHTS)
    priorities = -weight * tree.depths / tree.depths[counted].max(initial=1)
    stays = counted | (np.bincount(formula.codes >> 1, minlength=len(counted)) > 0)
    renumbered = formula.substituted(2 * np.argsort(tree.order))
    return renumbered, priorities[tree.order[stays[tree.order]]]


def warm(formula: Formula) -> None:
    for steps in probed(formula, 1, 1), vivified(formula, 1), with_definitions(formula, 1):
        list(steps)
    eliminated(formula, formula.removable, 0)
    for attempt in range(4):
        decompose(formula, primal_graph(formula), attempt, 1)
    find_model(formula, np.zeros(0, int), np.zeros(formula.variable_count, np.uint8), 1)
