"""How effort is shared between simplifying, decomposing and searching.

An easy problem must not pay for heavy preparation, so preparation comes in rounds that grow with
the search. The search starts again only when a round has made the problem clearly easier.
"""

import math
import os
from collections.abc import Callable, Generator

import numpy as np

from lbmsolve.counting.dnnf.decomposition import Decomposition, decompose, primal_graph
from lbmsolve.counting.dnnf.elimination import eliminated
from lbmsolve.counting.dnnf.formula import HIDDEN, Formula
from lbmsolve.counting.dnnf.probing import SLICE, Simplifying, find_model, probed, vivified, with_definitions
from lbmsolve.counting.dnnf.search import FINISHED, PAUSED
from lbmsolve.counting.dnnf.trace import Trace
from lbmsolve.support.arrays import Array

def T(name, default):
    return float(os.environ.get(name, default))

_SMALL = 2000  # literals, up to which a search is tried before any preparation
_SMALL_WORK = 1_000_000
_FIRST_WORK = 20_000_000
_ACTIVITY = T("ACT", 10.0)

NewTrace = Callable[[Formula, Array, float], Trace]


def compiling(formula: Formula, new_trace: NewTrace) -> Generator[int, None, bool]:
    """Yields the work of each slice. Returns whether there is a world, once the last trace ends."""
    if formula.is_refuted:
        return False
    if len(formula.codes) <= _SMALL:
        trace = new_trace(formula, np.zeros(formula.variable_count), _ACTIVITY)
        if (outcome := trace.advance(_SMALL_WORK)) != PAUSED:
            return outcome == FINISHED
        yield _SMALL_WORK
    work = int(T("PW", 1e8))
    formula = yield from simplified(formula, work)
    if formula.is_refuted:
        return False
    graph = primal_graph(formula)
    best, spent, attempt = None, 0, 0
    while best is None or (spent < min(work, 2 ** min(best.log_cost, 60)) and attempt < 50):
        found = decompose(formula, graph, attempt, work)
        yield found.work
        spent, attempt = spent + found.work, attempt + 1
        if best is None or found.log_cost < best.log_cost:
            best = found
    if T("V", 0): print("n", formula.variable_count, np.bincount(formula.roles), "m", formula.clause_count, "w", best.width, round(best.log_cost), "d", best.depths.max(initial=0), "att", attempt, end=" ")
    trace = new_trace(*_ordered(formula, best), T("ACT", 10))
    while (outcome := trace.advance(SLICE)) == PAUSED:
        yield SLICE
    return outcome == FINISHED


def _ordered(formula: Formula, tree: Decomposition) -> tuple[Formula, Array]:
    """Numbered so that each subtree is a run of variables, and with their priorities."""
    count = formula.variable_count
    counted = formula.roles != HIDDEN
    weight = T("TD", 100) * math.exp(min(counted.sum() / max(tree.width, 1), 30)) / max(counted.sum(), 1)
    weight = max(min(weight, 1e7), T("TDMIN", 0))
    priorities = -weight * tree.depths / max(1, tree.depths[counted].max(initial=0))
    stays = counted | (np.bincount(formula.codes >> 1, minlength=count) > 0)
    return formula.substituted(2 * np.argsort(tree.order)), priorities[tree.order[stays[tree.order]]]


def simplified(formula: Formula, work: int) -> Simplifying:
    formula = yield from probed(formula, work // 4, int(work * T("BB", 1)))
    for turn in range(int(T("TURNS", 3))):
        size = len(formula.codes)
        if not formula.is_refuted and T("BVE", 1):
            formula = yield from _without_defined(formula, int(T("GROW", 0)), turn >= T("BCE", 0))
        if not formula.is_refuted and T("VIV", 1):
            formula = yield from vivified(formula, work // 4)
        if not formula.is_refuted:
            formula = yield from probed(formula, work // 8)
        if turn == 0 and not formula.is_refuted and (formula.roles == HIDDEN).any() and T("PAD", 1):
            formula = yield from with_definitions(formula, work)
        if formula.is_refuted or len(formula.codes) > 0.98 * size:
            break
    return formula


def _without_defined(formula: Formula, growth: int, blocked: bool) -> Simplifying:
    candidates = np.ones(formula.variable_count, bool)
    for _ in range(100):
        formula, candidates, work = eliminated(formula, candidates, growth, blocked)
        yield work
        if formula.is_refuted or not candidates.any():
            break
    return formula


def warm(formula: Formula) -> None:
    for steps in probed(formula, 1, 1), vivified(formula, 1), with_definitions(formula, 1):
        list(steps)
    eliminated(formula, formula.removable, 0)
    decompose(formula, primal_graph(formula), 0, 1)
    find_model(formula, np.zeros(0, int), np.zeros(formula.variable_count, np.uint8), 1)
