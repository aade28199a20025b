"""Survey-guided decimation, for large random formulas.

Fix the variables that the surveys lean on most, until they lean on none; a focused walk then
finishes easily. Each new attempt goes more slowly and frees more of the variables whose support
has faded (Marino, Parisi and Ricci-Tersenghi's backtracking). Between attempts `focused` gets as
much work as they took, and it gets all of it where the surveys say nothing or do not converge.
"""

from collections.abc import Generator, Iterator
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from lbmsolve.engines.focused.engine import Focused
from lbmsolve.engines.focused.walk import Walk
from lbmsolve.engines.protocol import Progress
from lbmsolve.engines.survey.propagation import clamp, leanings, random_surveys, update_surveys
from lbmsolve.logic.clauses import Clauses, signed_literals
from lbmsolve.logic.indexed import index_clauses
from lbmsolve.preprocess.propagate import UNSET, propagate
from lbmsolve.preprocess.simplify import simplify
from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Array, Bools


class _Pace(NamedTuple):
    fixed: float  # the fraction of the free variables that a round fixes
    freed: float  # variables freed for each one fixed


_PACES = (_Pace(0.03, 0.2), _Pace(0.01, 0.5), _Pace(0.01, 0.8), _Pace(0.005, 0.9))
_FIRST_UPDATES, _MOST_UPDATES = 25, 200
_NO_LEANING = 0.01
_WIDEST_REPAIR = 4
_FLIPS_PER_VARIABLE = 150
_CONVERGED = 0.016  # the largest change in an update, halved for each literal of a clause
_BRIEF_FALLBACK = 0.1  # the work that `focused` gets after a quick attempt, relative to it


class Survey:
    def __init__(self, machine: Machine) -> None:
        self.focused = Focused(machine)

    def start(self, rng: np.random.Generator) -> "_Decimation":
        return _Decimation(self.focused, rng)


class _Decimation:
    def __init__(self, focused: Focused, rng: np.random.Generator) -> None:
        self._focused, self._clauses, self._rng = focused, focused.clauses, rng
        self._size = self._clauses.variable_count
        self._steps = 0  # the size of the present slice
        self._spent = 0
        self._work = self._search()

    def advance(self, steps: int, steps_left: float) -> Progress:
        done = 0
        while True:
            self._steps = steps - done
            progress = next(self._work)
            done += progress.steps
            self._spent += progress.steps
            if done >= steps or progress.improved is not None:
                return progress._replace(steps=done)

    def _search(self) -> Iterator[Progress]:
        fallback, informative = None, True
        for pace in chain(_PACES, repeat(_PACES[-1])):
            before = self._spent
            if informative:
                fixed, settled = yield from self._decimate(pace)
                informative = len(fixed) > 0
                solution = (yield from self._finish(fixed)) if settled and informative else None
                if solution is not None:
                    yield Progress(1, solution)
                    while True:  # Every clause holds, so nothing can be better.
                        yield Progress(self._steps, None)
            fallback = fallback or self._focused.start(self._rng)
            # The quick attempts follow each other closely: they are the likelier to succeed.
            until = self._spent + (self._spent - before) * (
                1 if pace is _PACES[-1] else _BRIEF_FALLBACK
            )
            while self._spent <= until:
                yield fallback.advance(self._steps, np.inf)._replace(
                    by="focused, as survey's fallback"
                )

    def _decimate(self, pace: _Pace) -> Generator[Progress, None, tuple[Array, bool]]:
        """Returns the codes of the literals fixed, and whether the surveys converged to the end."""
        surveys = random_surveys(self._focused.indexed, self._rng)
        # Longer clauses send fainter surveys.
        tolerance = _CONVERGED * 2 ** -min(len(surveys.codes) / len(self._clauses), 12)
        fixed = np.zeros(0, np.int64)
        while True:
            clamp(surveys, fixed)
            for update in range(_MOST_UPDATES):
                change = update_surveys(surveys)
                yield Progress(self._size, None)
                if change < tolerance and (len(fixed) or update >= _FIRST_UPDATES):
                    break
            else:
                return fixed, False
            lean, free_count = leanings(surveys), self._size - len(fixed)
            support = lean[fixed >> 1] * (1 - 2 * (fixed & 1))
            lean[fixed >> 1] = 0
            strength = np.abs(lean)
            if strength.sum() <= _NO_LEANING * free_count:
                return fixed, True
            count = int(pace.fixed * free_count) + 1
            freed = int(count * pace.freed + self._rng.random())
            if len(fixed) > 4 * freed:
                fixed = fixed[np.argpartition(support, freed)[freed:]]
            chosen = np.argpartition(strength, -count)[-count:]
            chosen = chosen[strength[chosen] > 0]
            fixed = np.concatenate([fixed, 2 * chosen + (lean[chosen] < 0)])

    def _without_conflicts(self, fixed: Array) -> Array:
        """Each variable's value under unit propagation.

        Variables fixed in the same round may clash, so ever more are freed around each clash.
        """
        clauses, indexed = self._clauses, self._focused.indexed
        variables, near = indexed.codes >> 1, np.zeros(self._size, bool)
        for _ in range(_WIDEST_REPAIR):
            value = propagate(indexed, np.ones(len(clauses), bool), fixed)
            possible = np.concatenate([[False], value != 0, value[::-1] != 1])
            if len(emptied := clauses.violated(possible)) == 0:
                break
            touched = np.logical_or.reduceat(near[variables], clauses.starts[:-1])
            touched[emptied] = True
            near[variables[np.repeat(touched, clauses.lengths)]] = True
            fixed = fixed[~near[fixed >> 1]]
        return value

    def _finish(self, fixed: Array) -> Generator[Progress, None, Bools | None]:
        """An assignment with the fixed literals that satisfies every clause, hard or soft."""
        value = self._without_conflicts(fixed)
        units = Clauses.from_matrix(signed_literals(value == 1)[value != UNSET, None])
        rest = simplify(Clauses.from_flat(self._clauses.literals, self._clauses.starts) + units)
        if rest is None or len(rest.clauses) == 0:
            return None if rest is None else rest.forced
        start = self._rng.integers(2, size=len(rest.kept), dtype=np.uint8)
        walk = Walk(index_clauses(rest.clauses), start, self._rng)
        until = self._spent + _FLIPS_PER_VARIABLE * self._size
        while self._spent < until:
            steps, solution, *_ = walk.advance(self._steps, np.inf)
            if solution is not None:
                return rest.restore(solution)
            yield Progress(steps, None)
        return None
