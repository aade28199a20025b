"""`models`: listing, counting and sampling the assignments that satisfy the hard formulas."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lbmsolve.counting.diagram import NAME as DIAGRAM
from lbmsolve.formats.sources import Source, source_name
from lbmsolve.logic.factors import Conditioned, condition, hard_factors
from lbmsolve.logic.given import Given, resolve_literals
from lbmsolve.logic.knowledge import groups_of, satisfy_hard
from lbmsolve.logic.problem import Problem
from lbmsolve.reasoning.checks import reasoning_options, require_showable
from lbmsolve.reasoning.enumeration import CHAINS, Enumerator, ModelPool
from lbmsolve.solve.api import refuse_graph
from lbmsolve.solve.result import Assignment
from lbmsolve.solve.settings import DEFAULT_SECONDS, Settings
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.loading import working_time
from lbmsolve.support.supervisor import TIME_LIMIT_REACHED, Budget, supervise_each

_BATCH_VALUES, _LARGEST_BATCH = 1 << 22, 1 << 12
# With no prover and no time limit, give up after this many seconds and finds a model with no news.
_DRY_SECONDS, _DRY_FINDS = 1.0, 50
# Without a proof, samples are drawn from a pool this many times their number.
_THINNING, _LEAST_SAMPLING_SECONDS = 50, 5.0
_PROPAGATION = "unit propagation"


@dataclass(frozen=True, eq=False)
class Models:
    """Every model here has been checked against the input."""

    # The variables that are shown, and their names if they have any.
    variables: tuple[int, ...] = ()
    names: tuple[str, ...] | None = None
    # A row a model, a column for each of `variables`.
    values: Bools = field(default_factory=lambda: np.zeros((0, 0), bool), repr=False)
    # How many models there are: a lower bound unless `complete`.
    count: int = 0
    proven_by: str | None = None
    found_by: dict[str, int] = field(default_factory=dict)
    # From the end of reading to the last new model, less the loading of compiled code.
    search_seconds: float = 0.0
    stopped: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def complete(self) -> bool:
        """Whether `count` is proven. Samples are then exactly uniform, and else only roughly."""
        return self.proven_by is not None

    @property
    def models(self) -> list[Assignment]:
        if self.names is None:
            numbers = np.array(self.variables, int)
            return list(np.where(self.values, numbers, -numbers).tolist())
        return [dict(zip(self.names, row, strict=True)) for row in self.values.tolist()]


def models(
    source: Source,
    *,
    limit: int | None = None,
    count: bool = False,
    sample: int | None = None,
    project: Given | None = None,
    given: Given = (),
    on_models: Callable[[Models], None] | None = None,
    **options: Any,
) -> Models:
    """List at most `limit` models, or only `count` them, or draw a `sample` of this size.

    Models that agree on the variables in `project` are one. With `on_models`, each batch goes
    there as it is found, and none is kept. Other keywords are as for `sat`.
    """
    if sample is not None and (count or limit is not None):
        raise UsageError("a sample goes with neither a count nor a limit")
    if any(size is not None and size < 0 for size in (limit, sample)):
        raise UsageError("a limit or a sample must be 0 or more")
    if count and on_models is not None:
        raise UsageError("a count lists no models, so on_models would never be called")
    inputs, settings, callbacks = reasoning_options("models", given, options)
    budget, warnings = Budget.of(settings.time_limit, callbacks.stop, settings.started), list[str]()

    def work(budget: Budget) -> Iterator[Models]:
        problem = refuse_graph(source, inputs.load(source, "lbm", warnings.append, budget.check))
        if problem.has_weights:
            warnings.append(f"{source_name(source)}: models ignores what is soft; reason weighs it")
        shown = _shown_variables(source_name(source), problem, project)
        search = _ModelFinder(problem, shown, settings, budget)
        if sample is not None:
            yield from search.sample(sample)
        else:
            yield from search.count(limit) if count else search.listing(limit)

    latest, kept, warned = Models(), [], 0
    for latest in supervise_each(work, budget):
        for warning in warnings[warned:]:
            callbacks.listener.warned(warning)
        warned = len(warnings)
        if on_models is None:
            kept.append(latest.values)
        elif len(latest.values):
            on_models(latest)
    values = np.concatenate(kept) if kept else latest.values[:0]
    stopped = latest.stopped or budget.cut_short() or TIME_LIMIT_REACHED
    return replace(latest, values=values, stopped=stopped, warnings=tuple(warnings))


class _ModelFinder:
    """A partial model sets the constrained variables. Each free variable doubles the count."""

    def __init__(self, problem: Problem, shown: Array, settings: Settings, budget: Budget):
        self._problem, self._settings, self._budget = problem, settings, budget
        self._began, self._groups = working_time(), groups_of(problem)
        self._assumed = np.array(resolve_literals(problem, settings.assume), int)
        self._shown = shown
        conditioned = condition(hard_factors(self._groups), self._assumed.tolist())
        settled = conditioned or Conditioned(set(), 0, [])
        known, factors = sorted(settled.known), settled.factors
        self._enumerator = Enumerator(problem, known, factors, set(self._shown.tolist()), settings)
        self._base = settled.world(problem.variable_count)
        self._free = np.setdiff1d(self._shown, [*map(abs, known), *self._enumerator.variables])
        size = 1 + problem.variable_count + sum(len(group.lines) for group in self._groups)
        self._batch = min(_BATCH_VALUES // size + 1, _LARGEST_BATCH)
        self._pool = ModelPool(self._enumerator.is_shown)
        self._is_refuted = conditioned is None
        self._found_by: Counter[str] = Counter()
        self._found_at, self._stopped = 0.0, ""
        self._proven_by = _PROPAGATION if self._is_refuted else None
        names = problem.names and tuple(problem.names[index] for index in self._shown - 1)
        self._blank = Models(
            tuple(self._shown.tolist()), names, np.zeros((0, len(self._shown)), bool)
        )

    def _search_seconds(self) -> float:
        return working_time() - self._began

    def _finds(
        self, patience: float, count_only: bool = False
    ) -> Iterator[tuple[str, Bools, Bools]]:
        """The finder, its partial models and the new ones among them, until a proof or a limit."""
        enumerator, budget, dry_finds = self._enumerator, self._budget, 0
        if self._is_refuted:
            return
        is_open_ended = self._settings.time_limit is None
        with closing(enumerator.time_slices(budget, count_only)) as slices:
            for name, partials in slices:
                if partials is not None:
                    fresh = self._pool.unseen(partials)
                    dry_finds = 0 if len(fresh) else dry_finds + len(partials)
                    self._credit(name, len(fresh))
                    yield name, partials, fresh
                seconds = self._search_seconds()
                is_dry = dry_finds > _DRY_FINDS * len(self._pool) and not self._settings.with_prover
                if self._pool.is_full:
                    self._stopped = "too many models to remember"
                elif is_open_ended and seconds > patience:
                    self._stopped = TIME_LIMIT_REACHED
                elif is_open_ended and is_dry and seconds > _DRY_SECONDS + 2 * self._found_at:
                    self._stopped = "the chains find nothing new"
                if self._stopped:
                    return
        self._proven_by = DIAGRAM if enumerator.diagram.is_built else enumerator.exhausted_by
        if enumerator.is_unlistable and not budget.cut_short():
            self._stopped = "too many models to list"

    @property
    def _patience(self) -> float:
        return np.inf if self._settings.with_prover else DEFAULT_SECONDS

    def _credit(self, name: str, count: int) -> None:
        if count:
            self._found_by[name] += count
            self._found_at = self._search_seconds()

    @property
    def _count(self) -> int:
        diagram = self._enumerator.diagram
        least = max(len(self._pool), self._enumerator.least_count)
        return (diagram.best_count if diagram.is_built else least) << len(self._free)

    def _checked(self, partials: Bools, free: Bools | bool = False) -> Bools:
        """The shown values, once the whole assignments have passed the original formulas."""
        worlds = np.tile(self._base, (len(partials), 1))
        worlds[:, self._enumerator.variables - 1], worlds[:, self._free - 1] = partials, free
        agree = (worlds[:, np.abs(self._assumed) - 1] == (self._assumed > 0)).all()
        if not (agree and satisfy_hard(self._groups, worlds)):
            raise AssertionError("a model breaks a hard constraint")
        return worlds[:, self._shown - 1]

    def _check(self, partials: Bools) -> None:
        for first in range(0, len(partials), self._batch):
            self._checked(partials[first : first + self._batch])

    def _report(self, count: int, values: Bools | None = None) -> Models:
        return replace(
            self._blank,
            values=self._blank.values if values is None else values,
            count=count,
            found_by=dict(self._found_by),
            search_seconds=self._found_at,
        )

    def _last_report(self, count: int, values: Bools | None = None) -> Models:
        proven_by = self._proven_by if count == self._count else None
        stopped = self._stopped or self._budget.cut_short() or "gave up"
        report = self._report(count, values)
        return replace(report, proven_by=proven_by, stopped="proven" if proven_by else stopped)

    def count(self, limit: int | None) -> Iterator[Models]:
        for _, _, fresh in self._finds(self._patience, count_only=limit is None):
            if len(fresh):
                self._check(fresh)
                yield self._report(self._count)
            if limit is not None and self._count >= limit:
                self._stopped = "limit reached"
        if self._enumerator.diagram.is_built:
            self._found_at = self._search_seconds()
        yield self._last_report(self._count)

    def listing(self, limit: int | None) -> Iterator[Models]:
        listed = 0
        for values in self._each_batch():
            values = values[: None if limit is None else limit - listed]
            listed += len(values)
            yield self._report(listed, values)
            if listed == limit or self._budget.cut_short():
                self._stopped = self._budget.cut_short() or "limit reached"
                break
        yield self._last_report(listed)

    def _each_batch(self) -> Iterator[Bools]:
        for _, _, fresh in self._finds(self._patience):
            yield from self._with_every_free_value(fresh)
        diagram = self._enumerator.diagram
        total = diagram.best_count if diagram.is_built else 0
        for first in range(0, total if total > len(self._pool) else 0, self._batch):
            partials = diagram.best_worlds(range(first, min(first + self._batch, total)))
            self._credit(DIAGRAM, len(fresh := self._pool.unseen(partials, remember=False)))
            yield from self._with_every_free_value(fresh)

    def _with_every_free_value(self, partials: Bools) -> Iterator[Bools]:
        # Past 40 free variables, nobody will see the end of the first 2^40.
        places = np.minimum(np.arange(len(self._free)), 62)
        total = len(partials) << min(len(self._free), 40)
        for first in range(0, total, self._batch):
            free, row = np.divmod(np.arange(first, min(first + self._batch, total)), len(partials))
            yield self._checked(partials[row], free[:, None] >> places & 1 == 1)

    def sample(self, size: int) -> Iterator[Models]:
        every: list[Array] = []
        sampled, by_chains = ModelPool(self._enumerator.is_shown), list[Array]()
        least_seconds = _LEAST_SAMPLING_SECONDS if self._settings.with_prover else _DRY_SECONDS
        for name, partials, fresh in self._finds(DEFAULT_SECONDS):
            self._check(fresh)
            every.append(np.packbits(fresh, axis=1))
            if name == CHAINS:
                by_chains.append(np.packbits(sampled.unseen(partials), axis=1))
            is_late = self._search_seconds() > least_seconds
            if is_late and len(sampled) > _THINNING * size:
                self._stopped = "enough models to draw from"
            elif self._budget.to_deadline() < self._search_seconds() / 5:
                self._stopped = TIME_LIMIT_REACHED  # What is left is for the drawing.
        # A prover's models come in clusters, so without a proof the chains' are the fairer.
        is_proven = self._proven_by is not None
        pool = every if is_proven or len(sampled) < min(size, len(self._pool) / 2) else by_chains
        rng = np.random.default_rng([self._settings.seed, 1])
        for partials in self._draw(size if self._count else 0, pool, rng):
            free = rng.integers(2, size=(len(partials), len(self._free)), dtype=bool)
            yield self._report(self._count, self._checked(partials, free))
        yield self._last_report(self._count)

    def _draw(self, size: int, pool: list[Array], rng: np.random.Generator) -> Iterator[Bools]:
        diagram, ranks = self._enumerator.diagram, random.Random(self._settings.seed)
        for first in range(0, size, self._batch):
            if self._budget.abandoned.is_set():
                return
            wanted = min(self._batch, size - first)
            if diagram.is_built:
                self._found_at = self._search_seconds()
                yield diagram.best_worlds(
                    [ranks.randrange(diagram.best_count) for _ in range(wanted)]
                )
            else:
                pool = [np.concatenate(pool)] if len(pool) > 1 else pool
                rows = pool[0][rng.integers(len(pool[0]), size=wanted)]
                yield np.unpackbits(rows, axis=1, count=len(self._enumerator.variables)).view(bool)


def _shown_variables(name: str, problem: Problem, project: Given | None) -> Array:
    if project is not None:
        literals = resolve_literals(problem, project)
        if negated := [literal for literal in literals if literal < 0]:
            label = problem.label(negated[0])
            raise UsageError(f"--project takes variables; to clamp {label}, use --given")
        return np.unique(np.array(literals, int))
    if problem.projection is None:
        require_showable(name, problem.variable_count, "; name fewer with --project")
        return np.arange(1, problem.variable_count + 1)
    for variable, line in problem.projection.items():
        if variable > problem.variable_count:
            fault = f"variable {variable} is shown, but there are only {problem.variable_count}"
            raise InputError(name, line, fault)
    return np.array(sorted(problem.projection), int)
