"""Reading a file as one of the solving commands does, or as its kind suggests."""

from collections.abc import Callable

from lbmsolve.batch.options import Options
from lbmsolve.formats.lines import Checkpoint
from lbmsolve.formats.sources import read_problem
from lbmsolve.logic.graph import Graph
from lbmsolve.logic.problem import Problem
from lbmsolve.solve.api import interpreted, usual_format
from lbmsolve.support.files import kind_suffix

_BY_SUFFIX = {"cnf": "sat", "edges": "maxcut"}


def likely_command(path: str, options: Options) -> str:
    """For a file that there was no time to read."""
    return options.command or _BY_SUFFIX.get(options.format or kind_suffix(path), "maxsat")


def read_for_command(
    path: str, options: Options, warn: Callable[[str], None], checkpoint: Checkpoint
) -> tuple[str, Problem]:
    usual = usual_format(options.command)
    problem = read_problem(path, options.format, options.relaxed, usual, warn, checkpoint)
    command = options.command or _natural_command(problem)
    return command, interpreted(command, path, problem)


def _natural_command(problem: Problem) -> str:
    if isinstance(problem, Graph):
        return "maxcut"
    return "maxsat" if problem.has_weights else "sat"
