"""`Network`: what the `query`, `fit` and `simulate` commands call too."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Self
from weakref import WeakKeyDictionary

import numpy as np

from lbmsolve.formats.table import read_table
from lbmsolve.qbbn import explain as explaining
from lbmsolve.qbbn.gates import Posterior
from lbmsolve.qbbn.grounding import Grounding
from lbmsolve.qbbn.inference import DEFAULT_TOLERANCE, Method
from lbmsolve.qbbn.limits import collector_paused
from lbmsolve.qbbn.program import Program, Statement
from lbmsolve.qbbn.question import Question, Request
from lbmsolve.qbbn.reader import input_file, parse_program, read_program
from lbmsolve.qbbn.results import Answer, Explanation, QueryResult
from lbmsolve.qbbn.simplify import ImpossibleError
from lbmsolve.qbbn.simulation import simulate
from lbmsolve.qbbn.worlds import Worlds, parse_worlds
from lbmsolve.support.errors import InputError, TooHardError, UsageError
from lbmsolve.support.files import FilePath
from lbmsolve.support.supervisor import Budget, OutOfTimeError, check_time_limit, supervise

if TYPE_CHECKING:
    from lbmsolve.qbbn.fitting.fit import Fitted

# Without a time limit, estimates stop improving after this long.
DEFAULT_SECONDS = 15.0
# Stopped before there is any answer, a query may take this long for a rough estimate.
_SECONDS_AFTER_STOP = 3.0
# The rest of a time limit is for gathering the answers.
_PLANNED_SHARE = 0.95
# An abandoned query may still be grounding, so whatever comes next waits for it.
_LOCKS: WeakKeyDictionary[Grounding, threading.Lock] = WeakKeyDictionary()


class Network:
    """A rule file. What one query grounds is kept for the next. It is not thread-safe."""

    def __init__(self, program: Program) -> None:
        self._program = program
        with collector_paused():
            self._grounding = Grounding(program)

    @classmethod
    def read(cls, path: FilePath) -> Self:
        return cls(read_program(path))

    @classmethod
    def parse(cls, text: str, folder: FilePath = ".") -> Self:
        """`load` statements look in `folder`."""
        return cls(parse_program(text, folder=folder))

    @property
    def warnings(self) -> tuple[str, ...]:
        """What looks like a slip in the rules or their facts."""
        return tuple(self._program.warnings)

    @property
    def files(self) -> tuple[FilePath, ...]:
        """The rule file and the tables that it loads."""
        return tuple(self._program.files)

    @collector_paused()
    def query(
        self,
        queries: str | Iterable[str] = (),
        observe: str | Iterable[str] = (),
        *,
        method: str = "auto",
        time_limit: float | None = None,
        seed: int = 0,
        tolerance: float | None = None,
        explain: bool = False,
        mpe: bool = False,
        graph: bool = False,
        file_queries: bool = True,
        file_evidence: bool = True,
        stop: threading.Event | None = None,
        started: float | None = None,
        watch: Callable[[], object] = lambda: None,
    ) -> QueryResult:
        """Answer the file's queries and these, given the file's observations and these.

        Constraints are part of the rules, so they hold whatever `file_evidence` is.
        Sampling ends once every 95% half-width is within `tolerance`. Setting `stop` asks for the
        best answer so far. `started` is the `time.monotonic()` from which the time limit counts.
        `watch` is called many times a second.
        """
        _check_options(method, time_limit, seed, tolerance)
        budget = Budget.of(time_limit, stop, started)
        program = self._program
        program.require_parameters()
        asked = self._requests(program.queries if file_queries else [], queries, "query")
        seen = self._requests(program.observations if file_evidence else [], observe, "observe")
        if not (asked or seen or program.constraints):
            raise InputError(program.source, None, "nothing to answer: add a query, or --query")
        if explain and not asked:
            raise UsageError("there is nothing to explain: add a query")
        planned = DEFAULT_SECONDS if time_limit is None else _PLANNED_SHARE * time_limit
        question = Question(self._grounding, Method(method), seed, tolerance or DEFAULT_TOLERANCE)

        def work(budget: Budget) -> QueryResult:
            with _lock(self._grounding):
                question.pose(asked, seen, budget)
                try:
                    return _answer(question, budget, explain, mpe, graph)
                except ImpossibleError:
                    raise question.impossible(budget) from None

        after_stop = _SECONDS_AFTER_STOP if question.method.may_sample else 0.0
        budget = replace(budget, goal=budget.started + planned)
        result = supervise(work, budget, watch, after_stop=after_stop)
        return replace(result, seconds=budget.elapsed())

    def _requests(
        self, own: list[Statement], texts: str | Iterable[str], kind: str
    ) -> list[Request]:
        requests: list[Request] = [(each, self._program.source, each.line) for each in own]
        for text in [texts] if isinstance(texts, str) else texts:
            requests.append((self._program.request(text, f"--{kind}", kind), f"--{kind}", None))
        return requests

    def simulate(self, count: int, *, missing: float = 0.0, seed: int = 0) -> Worlds:
        """Draw worlds that obey the constraints, ignoring observations, and hide some values."""
        parts = list(self.simulate_in_parts(count, missing=missing, seed=seed))
        return Worlds(parts[0].names, np.concatenate([part.values for part in parts]))

    def simulate_in_parts(
        self, count: int, *, missing: float = 0.0, seed: int = 0
    ) -> Iterator[Worlds]:
        """`simulate`, for more worlds than fit in memory."""
        _check_seed(seed)
        if not (isinstance(count, Integral) and count >= 1):
            raise UsageError("the number of worlds must be 1 or more")
        if not 0 <= missing <= 1:
            raise UsageError("the share of missing values must be from 0 to 1")
        self._program.require_parameters()
        with _lock(self._grounding):
            return simulate(self._grounding, count, missing, seed)

    def fit(
        self,
        data: FilePath | Worlds,
        *,
        seed: int = 0,
        time_limit: float | None = None,
        stop: threading.Event | None = None,
        started: float | None = None,
        progress: Callable[[str], object] = lambda _: None,
        watch: Callable[[], object] = lambda: None,
    ) -> "Fitted":
        """Learn each `?` from a CSV file of worlds, or from `Worlds`.

        The time limit and `stop` give the best values so far, with `finished` false. `progress` is
        called often, in the thread that works, with a few words on how far the work is.
        """
        _check_seed(seed)
        check_time_limit(time_limit)
        budget = Budget.of(time_limit, stop, started)
        end = math.inf if time_limit is None else budget.started + _PLANNED_SHARE * time_limit

        def work(own: Budget) -> "Fitted":
            return self._fit(data, seed, replace(own, deadline=end), progress)

        return supervise(work, budget, watch, after_stop=_SECONDS_AFTER_STOP)

    def _fit(
        self, data: FilePath | Worlds, seed: int, budget: Budget, progress: Callable[[str], object]
    ) -> "Fitted":
        from lbmsolve.qbbn.fitting.fit import fit

        if not isinstance(data, Worlds):
            with collector_paused():
                table = read_table(data)
            worlds, at_row = parse_worlds(table, self._program)
            fitted = fit(self._program, worlds, at_row, seed, budget, progress)
            return replace(fitted, inputs=(*fitted.inputs, input_file(data)))
        values = np.asarray(data.values)
        if values.shape[1:] != (len(data.names),) or not np.isin(values, (-1, 0, 1)).all():
            raise UsageError("worlds need a column of 1, 0 or -1 for each name")

        def blame(row: int | None, problem: str) -> InputError:
            return InputError("<worlds>", None if row is None else row + 1, problem)

        return fit(self._program, Worlds(data.names, values), blame, seed, budget, progress)


def _lock(grounding: Grounding) -> threading.Lock:
    return _LOCKS.setdefault(grounding, threading.Lock())


def _check_seed(seed: int) -> None:
    if not (isinstance(seed, Integral) and 0 <= seed <= 2**128):
        raise UsageError("the seed must be a whole number from 0 to 2^128")


def _check_options(
    method: str, time_limit: float | None, seed: int, tolerance: float | None
) -> None:
    _check_seed(seed)
    check_time_limit(time_limit)
    if method not in list(Method):
        raise UsageError(f"the method must be one of {', '.join(Method)}")
    if tolerance is None:
        return
    if not Method(method).may_sample:
        raise UsageError(f"a tolerance is for sampling, which the method {method} never does")
    if not 1e-9 <= tolerance < 1:
        raise UsageError("the tolerance must be from 1e-9 to below 1")


def _infer_even_if_stopped(question: Question, budget: Budget) -> Posterior:
    asked = question.queries.values()
    try:
        return question.infer(asked, budget)
    except OutOfTimeError:
        if not (budget.stop.is_set() and question.method.may_sample):
            raise
    now = time.monotonic()
    question.method = Method.SAMPLE
    deadline = min(budget.deadline, now + _SECONDS_AFTER_STOP)
    return question.infer(asked, Budget(deadline, now + 0.1, stop=budget.abandoned))


def _answer(
    question: Question, budget: Budget, explain: bool, mpe: bool, graph: bool
) -> QueryResult:
    extras = explain + mpe + graph
    own = budget.share(0.5) if extras else budget
    if question.method is Method.EXACT:
        own = replace(own, goal=own.deadline)
    found = _infer_even_if_stopped(question, own)
    warnings = list(question.grounding.program.warnings)
    if found.method == "bp" and found.bounds:
        warnings.append("belief propagation is approximate here, and bounds nothing")
    if not found.converged:
        warnings.append("belief propagation did not converge")

    world, drawn = None, None
    explanations: dict[tuple[int, ...], Explanation] = {}
    if mpe:
        from lbmsolve.qbbn.mpe import most_probable

        world = most_probable(question, budget.share(1 / extras))
    if graph:
        drawn = explaining.proposition_graph(question, budget.share(0.4 if explain else 1))
    if explain:
        unweighed = None
        with suppress(OutOfTimeError, TooHardError):
            explanations, unweighed = explaining.explain(question, found, budget)
        if unweighed is None:
            warnings.append("there was no time for an explanation")
        elif unweighed:
            warnings.append(f"the explanation leaves out the {unweighed:,} farthest observations")
    answers = [
        Answer(
            question.name(query),
            found.probabilities[node],
            node not in found.bounds,
            None,
            explanations.get(query),
        ).within(*found.interval(node))
        for query, node in question.queries.items()
    ]
    return QueryResult(
        answers,
        found.method,
        found.log_evidence,
        found.exact_evidence,
        found.converged,
        0.0,
        tuple(warnings),
        drawn,
        world,
    )
