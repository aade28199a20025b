"""`reason`: the best completions of a partial assignment, and each variable's probability.

What is left after propagation falls into independent components. Each is solved by going through
its assignments if they are few, else by a decision diagram if one is soon built, else by sampling.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from lbmsolve.counting.diagram import NAME as DIAGRAM
from lbmsolve.counting.diagram import Diagram
from lbmsolve.counting.exhaustive import MOST_VARIABLES, Posterior, exhaust, seconds_needed
from lbmsolve.formats.sources import Source, source_name
from lbmsolve.logic.factors import (
    Factor,
    components,
    condition,
    hard_factors,
    scope_of,
    soft_factors,
)
from lbmsolve.logic.given import Given, resolve_literals
from lbmsolve.logic.knowledge import groups_of
from lbmsolve.logic.problem import Problem
from lbmsolve.logic.weights import Cost
from lbmsolve.rbm import free_energy as softened
from lbmsolve.rbm.translation import Translation
from lbmsolve.reasoning.checks import reasoning_options, require_showable
from lbmsolve.reasoning.estimate import estimate
from lbmsolve.solve.api import maxsat, refuse_graph, sat
from lbmsolve.solve.result import Assignment, Status, as_assignment
from lbmsolve.solve.settings import DEFAULT_SECONDS, Settings
from lbmsolve.solve.translate import Number, translate
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import InputError, LbmError, UsageError
from lbmsolve.support.loading import working_time
from lbmsolve.support.supervisor import Budget, OutOfTimeError, supervise

# Shares of the time: for building diagrams, and then for finding the best world of what remains.
_DIAGRAM_SHARE, _OPTIMISING_SHARE = 0.4, 0.25
# And for sampling: of the time that is left, or with no limit, of the default.
_SAMPLING_SHARE, _UNLIMITED_SAMPLING_SHARE = 0.9, 0.35


@dataclass(frozen=True, eq=False)
class Reasoning:
    # Completions that tie for best, each checked against the input, and how many such there are.
    best: list[Assignment]
    best_count: int
    cost: Cost
    # By name, or by number as text.
    marginals: dict[str, float]
    # If not, `marginals` are sampled, with 95% half-widths, and `best_count` is a lower bound.
    exact: bool
    errors: dict[str, float] | None
    # Whether it is proven that no completion is better.
    optimal: bool
    method: str
    # Each completion's own cost. They differ only when ranked by this free energy.
    costs: list[Cost] = field(default_factory=list)
    free_energy: float | None = None
    warnings: tuple[str, ...] = ()


def reason(
    source: Source,
    given: Given = (),
    *,
    temperature: float = 1.0,
    best: int = 10,
    free_energy: bool = False,
    confidence: Number | None = None,
    epsilon: Number | None = None,
    **options: Any,
) -> Reasoning:
    """P ∝ exp(-cost / temperature), over the assignments that satisfy what is hard and given.

    Lists at most `best` completions. With `free_energy`, the machine's free energy at this
    `confidence` (5) and `epsilon` (0.5) stands for the cost. Other keywords are as for `sat`.
    """
    if not 1e-100 <= temperature <= 1e100:
        raise UsageError("the temperature must be a number above 0")
    if best < 1:
        raise UsageError("at least one best completion must be asked for")
    if not free_energy and (confidence is not None or epsilon is not None):
        raise UsageError("a confidence or an epsilon goes only with --free-energy")
    factor, margin = 5 if confidence is None else confidence, 0.5 if epsilon is None else epsilon
    inputs, settings, callbacks = reasoning_options("reason", given, options)
    budget, name = (
        Budget.of(settings.time_limit, callbacks.stop, settings.started),
        source_name(source),
    )

    def work(budget: Budget) -> Reasoning:
        warnings: list[str] = []
        problem = refuse_graph(source, inputs.load(source, "lbm", warnings.append, budget.check))
        require_showable(name, problem.variable_count)
        machine = translate(problem, epsilon=margin, confidence=factor) if free_energy else None
        reasoner = _Reasoner(name, problem, machine, temperature, best, settings, budget)
        return reasoner.answer(warnings)

    try:
        answer = supervise(work, budget)
    except OutOfTimeError:
        why = "interrupted" if budget.stop.is_set() else "the time limit was reached"
        raise OutOfTimeError(f"{name}: {why} before there was any answer") from None
    for warning in answer.warnings:
        callbacks.listener.warned(warning)
    return answer


class _Reasoner:
    def __init__(
        self,
        name: str,
        problem: Problem,
        machine: Translation | None,
        temperature: float,
        most_best: int,
        settings: Settings,
        budget: Budget,
    ) -> None:
        self._name, self._problem, self._machine = name, problem, machine
        self._most_best, self._settings, self._budget = most_best, settings, budget
        self._given = resolve_literals(problem, settings.assume)
        groups = groups_of(problem)
        if machine is None:
            soft, unit = soft_factors(groups), 10.0**-problem.decimals
        else:
            self._refuse_helpers(machine)
            soft, unit = softened.free_energy_factors(machine), softened.UNIT
        self._inverse_temperature = unit / temperature
        conditioned = condition(hard_factors(groups) + soft, self._given)
        if conditioned is None:
            raise self._impossible()
        self._known, _, self._factors = conditioned
        self._base = conditioned.world(problem.variable_count)
        self._parts: list[Posterior] = []
        self._methods: dict[str, None] = {}
        self._errors: Array | None = None
        self._optimal = True

    def _refuse_helpers(self, machine: Translation) -> None:
        for literals, _, _, line in machine.units():
            if not all(machine.names[abs(literal) - 1] for literal in literals):
                fault = "this formula's strict DNF is too large to rank by free energy"
                raise InputError(self._name, line, fault)

    def _impossible(self) -> InputError:
        fault = "the hard formulas contradict " + ("what is given" if self._given else "each other")
        return InputError(self._name, None, f"no completion exists: {fault}")

    def _seconds(self, share: float) -> float:
        left = self._budget.to_deadline()
        return share * (DEFAULT_SECONDS if math.isinf(left) else left)

    def answer(self, warnings: list[str]) -> Reasoning:
        large = []
        for component in sorted(components(self._factors), key=len):
            is_few = len(scope_of(component)) <= MOST_VARIABLES
            if is_few and seconds_needed(component) < self._budget.to_deadline() / 2:
                self._methods["enumeration"] = None
                self._add(
                    exhaust(
                        component,
                        self._inverse_temperature,
                        self._most_best,
                        self._budget.check,
                    )
                )
            else:
                large.append(component)
        end = working_time() + self._seconds(_DIAGRAM_SHARE)
        rest = [each for part in large if not self._by_diagram(part, end) for each in part]
        if rest:
            self._by_sampling(rest, warnings)
        return self._combined(warnings)

    def _add(self, part: Posterior | None) -> None:
        if part is None:
            raise self._impossible()
        self._parts.append(part)

    def _by_diagram(self, component: Sequence[Factor], end: float) -> bool:
        diagram = Diagram(component)
        for _ in diagram.build():
            if working_time() > end or self._budget.cut_short():
                break
        if diagram.is_built:
            if diagram.best_count == 0:
                raise self._impossible()
            self._methods[DIAGRAM] = None
            best = diagram.best_worlds(range(min(diagram.best_count, self._most_best)))
            marginals = diagram.marginals(self._inverse_temperature)
            self._add(Posterior(diagram.variables, marginals, best, diagram.best_count))
        return diagram.is_built

    def _by_sampling(self, factors: list[Factor], warnings: list[str]) -> None:
        settings, budget = self._settings, self._budget
        found = (maxsat if self._problem.has_weights else sat)(
            self._problem,
            assume=sorted(self._known) + [x for part in self._parts for x in _first_best(part)],
            engine=settings.engine,
            time_limit=self._seconds(_OPTIMISING_SHARE),
            threads=settings.threads,
            seed=settings.seed,
            stop=budget.stop,
        )
        if found.status == Status.UNSATISFIABLE:
            raise self._impossible()
        columns = np.array(sorted(scope_of(factors))) - 1
        start = None if found.values is None else found.values[columns]
        share = _UNLIMITED_SAMPLING_SHARE if settings.time_limit is None else _SAMPLING_SHARE
        seconds = self._seconds(share)
        sampled = estimate(
            factors, self._inverse_temperature, start, settings.seed, budget, seconds
        )
        if sampled is None:
            budget.check()
            fault = "no assignment that satisfies the hard formulas was sampled in time"
            raise LbmError(f"{self._name}: {fault}; give a longer time limit")
        self._methods["sampling"] = None
        self._optimal = found.stopped == "proven" and self._machine is None
        self._errors = np.zeros(self._problem.variable_count)
        self._errors[columns] = sampled.errors
        self._add(sampled.posterior)
        if not sampled.mixed:
            warnings.append("the chains may not have mixed, so errors may be larger than stated")

    def _best_worlds(self, free: Array) -> Iterator[Bools]:
        world = self._base.copy()
        columns = [np.array(part.variables) - 1 for part in self._parts] + list(free)
        choices = [part.best for part in self._parts] + [np.array([False, True])] * len(free)
        for _, choice in zip(range(self._most_best), product(*choices), strict=False):
            for column, values in zip(columns, choice, strict=True):
                world[column] = values
            yield world.copy()

    def _combined(self, warnings: list[str]) -> Reasoning:
        problem = self._problem
        marginals = np.full(problem.variable_count, np.nan)
        for literal in self._known:
            marginals[abs(literal) - 1] = literal > 0
        for part in self._parts:
            marginals[np.array(part.variables) - 1] = part.marginals
        free = np.flatnonzero(np.isnan(marginals))
        marginals[free] = 0.5
        worlds = list(self._best_worlds(free))
        costs = [self._checked_cost(world) for world in worlds]
        keys = problem.names or [str(number) for number in range(1, len(marginals) + 1)]
        errors, machine = self._errors, self._machine
        return Reasoning(
            best=[as_assignment(world, problem.names) for world in worlds],
            best_count=math.prod(part.best_count for part in self._parts) << len(free),
            cost=costs[0],
            marginals=dict(zip(keys, marginals.tolist(), strict=True)),
            exact=errors is None,
            errors=None if errors is None else dict(zip(keys, errors.tolist(), strict=True)),
            optimal=self._optimal,
            method=" and ".join(self._methods) or "propagation",
            costs=costs,
            free_energy=None if machine is None else softened.free_energy(machine, worlds[0]),
            warnings=tuple(warnings),
        )

    def _checked_cost(self, world: Bools) -> Cost:
        cost = self._problem.cost(world)
        if cost is None or any(world[abs(x) - 1] != (x > 0) for x in self._given):
            raise AssertionError("a completion breaks a hard constraint")
        return self._problem.shown(cost)


def _first_best(part: Posterior) -> list[int]:
    return list(np.where(part.best[0], part.variables, np.negative(part.variables)).tolist())
