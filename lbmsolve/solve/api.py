"""`sat`, `maxsat` and `maxcut`: the functions that the command line calls too."""

import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from lbmsolve.formats.lines import Checkpoint
from lbmsolve.formats.objects import Weight
from lbmsolve.formats.sources import Source, source_name
from lbmsolve.logic.given import Given
from lbmsolve.logic.graph import Graph
from lbmsolve.logic.problem import Problem
from lbmsolve.solve.commands import COMMANDS
from lbmsolve.solve.result import Listener, Result
from lbmsolve.solve.run import Run, Strategy
from lbmsolve.solve.settings import DEFAULT_SECONDS, DEFAULT_SEED, Callbacks, InputOptions, Settings
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.files import FilePath, check_outputs

_NOT_FOR_REASONING = ("proof", "trace", "target", "steps", "device")
# The `Settings` fields that each command has no use for.
_UNUSED = {name: command.unused for name, command in COMMANDS.items()}
_UNUSED |= dict.fromkeys(("models", "reason"), _NOT_FOR_REASONING)


class SolvingCommand(NamedTuple):
    name: str

    def solve(
        self,
        source: Source,
        /,
        *,
        format: str | None = None,
        relaxed: bool = False,
        weights: Iterable[Weight] | None = None,
        engine: str = "auto",
        device: str = "cpu",
        time_limit: float | None = None,
        threads: int | None = None,
        seed: int = DEFAULT_SEED,
        steps: int | None = None,
        target: int | float | Decimal | None = None,
        assume: Given = (),
        proof: FilePath | None = None,
        trace: bool = False,
        started: float | None = None,
        stop: threading.Event | None = None,
        listener: Listener | None = None,
    ) -> Result:
        """`sat` decides clauses, `maxsat` minimises violated weight, and `maxcut` maximises a cut.

        `source` is a path, a list of clauses, a dict of clause: weight or a PySAT formula. For
        `maxcut` it is a path, or edges (u, v) or (u, v, weight) with vertices from 1.
        `proof` and `trace` are only for `sat`, and `target` is only for the others.
        """
        settings = Settings(
            engine=engine,
            device=device,
            time_limit=time_limit,
            threads=threads,
            seed=seed,
            steps=steps,
            target=target,
            assume=assume,
            proof=proof,
            trace=trace,
            started=started,
        )
        refuse_unused(self.name, settings)
        if proof is not None:
            check_outputs([source], [proof])
        inputs = InputOptions(format=format, relaxed=relaxed, weights=weights)
        callbacks = Callbacks(stop=stop, listener=listener or Listener())
        return run_command(self.name, source, inputs, settings, callbacks)


sat = SolvingCommand("sat").solve
maxsat = SolvingCommand("maxsat").solve
maxcut = SolvingCommand("maxcut").solve


def run_command(
    name: str,
    source: Source,
    inputs: InputOptions,
    settings: Settings,
    callbacks: Callbacks,
    strategy: Strategy = Run.search_here,
) -> Result:
    command = COMMANDS[name]

    def read(warn: Callable[[str], None], checkpoint: Checkpoint) -> Problem:
        problem = inputs.load(source, command.usual_format, warn, checkpoint)
        return interpreted(name, source, problem)

    settings = replace(settings, time_limit=seconds_allowed(name, settings))
    run = Run(settings, callbacks, command.optimising)
    found = run.solve(read, isinstance(source, Problem), strategy)
    value, bound = command.objective
    named: dict[str, Any] = {value: found.cost, bound: found.lower_bound}
    return replace(replace(found, cost=None, lower_bound=None), **named)


def seconds_allowed(name: str, settings: Settings) -> float:
    is_unbounded = settings.time_limit is None and settings.steps is None
    return DEFAULT_SECONDS if COMMANDS[name].is_always_timed and is_unbounded else settings.seconds


def natural_command(problem: Problem) -> str:
    if isinstance(problem, Graph):
        return "maxcut"
    return "maxsat" if problem.has_weights else "sat"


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
