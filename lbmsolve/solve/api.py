"""`sat`, `maxsat` and `maxcut`: the functions that the command line calls too."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec

from lbmsolve.formats.sources import Source, source_name
from lbmsolve.logic.given import Given
from lbmsolve.logic.graph import Graph
from lbmsolve.logic.problem import Problem
from lbmsolve.solve.portfolio import Shares
from lbmsolve.solve.proof import require_room_for_clauses
from lbmsolve.solve.result import Result
from lbmsolve.solve.run import Run, Search
from lbmsolve.solve.settings import DEFAULT_SECONDS, Settings
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.files import check_outputs

COMMANDS = ("sat", "maxsat", "maxcut")
_NOT_FOR_REASONING = ("proof", "trace", "target", "steps", "device")
# The `Settings` fields that each command has no use for.
_UNUSED = {
    "sat": ("target",),
    "maxsat": ("proof", "trace"),
    "maxcut": ("proof", "trace"),
    "models": _NOT_FOR_REASONING,
    "reason": _NOT_FOR_REASONING,
}
Options = ParamSpec("Options")
_Solver = Callable[[Source, Settings], Result]


def _takes_keywords_of(
    make_settings: Callable[Options, Settings],
) -> Callable[[_Solver], Callable[Concatenate[Source, Options], Result]]:
    """Lets callers pass the fields of `Settings` as typed keywords, declared only there."""

    def decorate(solver: _Solver) -> Callable[Concatenate[Source, Options], Result]:
        @wraps(solver)
        def call(source: Source, /, *args: Options.args, **kwargs: Options.kwargs) -> Result:
            return solver(source, make_settings(*args, **kwargs))

        del call.__wrapped__
        return call

    return decorate


@_takes_keywords_of(Settings)
def sat(source: Source, settings: Settings) -> Result:
    """Decide a path, a list of clauses or a PySAT formula. Keywords are `Settings` fields."""
    refuse_unused("sat", settings)
    if settings.proof is None:
        return run_command("sat", source, settings)
    check_outputs([source], [proof := settings.proof])

    def search(run: Run, shared: SharedState, plan: list[Shares]) -> str:
        require_room_for_clauses(proof, shared.task)
        return run.search_here(shared, plan)

    return run_command("sat", source, settings, search)


@_takes_keywords_of(Settings)
def maxsat(source: Source, settings: Settings) -> Result:
    """Minimise the weight of the violated soft clauses. Keywords are `Settings` fields.

    `source` is a path, a list of clauses, a dict of clause: weight or a PySAT formula. Without
    weights, every clause is soft and weighs 1.
    """
    refuse_unused("maxsat", settings)
    return run_command("maxsat", source, settings)


@_takes_keywords_of(Settings)
def maxcut(source: Source, settings: Settings) -> Result:
    """Maximise the cut of a path, or of edges (u, v) or (u, v, weight) with vertices from 1.

    A dict maps (u, v) to its weight. Keywords are `Settings` fields. A vertex's side is its value.
    """
    refuse_unused("maxcut", settings)
    return run_command("maxcut", source, settings)


def run_command(
    command: str, source: Source, settings: Settings, search: Search | None = None
) -> Result:
    """One of `COMMANDS`, searching on this machine unless `search` is given."""
    if command == "maxcut":
        settings = replace(settings, time_limit=seconds_allowed(command, settings))
    run = Run(settings, command != "sat", usual_format(command))
    found = run.solve(source, partial(interpreted, command, source), search)
    if command != "maxcut":
        return found
    return replace(
        found, cut=found.cost, upper_bound=found.lower_bound, cost=None, lower_bound=None
    )


def seconds_allowed(command: str, settings: Settings) -> float:
    is_unbounded = settings.time_limit is None and settings.steps is None
    return DEFAULT_SECONDS if command == "maxcut" and is_unbounded else settings.seconds


def usual_format(command: str | None) -> str:
    return "edges" if command == "maxcut" else "wcnf"


def interpreted(command: str, source: Source, problem: Problem) -> Problem:
    """The problem as the command takes it. A refusal names the right command."""
    if command == "maxcut":
        if not isinstance(problem, Graph):
            raise InputError(source_name(source), 1, "this is no edge list; use sat or maxsat")
        return problem
    refuse_graph(source, problem)
    if command == "maxsat":
        return problem.as_maxsat()
    if problem.has_weights:
        line, fault = 1, "this has weights, or is a CNF without its 'p cnf' header"
        if problem.names is not None:
            line, fault = _first_weighted_line(problem), "this formula has a weight"
        elif not isinstance(source, str | os.PathLike):
            fault = "this has weights"
        raise InputError(source_name(source), line, f"{fault}; for weights, use maxsat")
    return problem


def refuse_graph(source: Source, problem: Problem) -> Problem:
    if isinstance(problem, Graph):
        raise InputError(source_name(source), 1, "this is an edge list; use maxcut")
    return problem


def _first_weighted_line(problem: Problem) -> int:
    from lbmsolve.logic.knowledge import groups_of

    return min(int(group.lines[0]) for group in groups_of(problem) if not group.hard)


def refuse_unused(command: str, settings: Settings) -> None:
    for name in _UNUSED[command]:
        if getattr(settings, name) != getattr(Settings, name):
            *others, last = (each for each, unused in _UNUSED.items() if name not in unused)
            users = f"{', '.join(others)} and {last}" if others else last
            raise UsageError(f"{command} would ignore {name}, which is only for {users}")


def reasoning_settings(command: str, given: Given, options: dict[str, Any]) -> Settings:
    """For `models` and `reason`, which also know `assume` as `given`."""
    if "assume" in options and not (isinstance(given, tuple) and not given):
        raise UsageError("given and assume are the same option; pass one")
    keywords: dict[str, Any] = {"assume": given, **options}
    settings = Settings(**keywords)
    refuse_unused(command, settings)
    return settings
