"""Reading the input of `models` and `reason`."""

from lbmsolve.formats.sources import Source, load_problem
from lbmsolve.logic.problem import Problem
from lbmsolve.solve.api import refuse_graph
from lbmsolve.solve.settings import Settings
from lbmsolve.support.errors import InputError
from lbmsolve.support.limits import MAX_SHOWN_VARIABLES
from lbmsolve.support.supervisor import Budget


def read_formulas(
    source: Source, settings: Settings, budget: Budget, warnings: list[str]
) -> Problem:
    problem = load_problem(
        source,
        format=settings.format,
        relaxed=settings.relaxed,
        usual_format="lbm",
        weights=settings.weights,
        warn=warnings.append,
        checkpoint=budget.check,
    )
    return refuse_graph(source, problem)


def require_showable(source: str, count: int, advice: str = "") -> None:
    if count > MAX_SHOWN_VARIABLES:
        problem = f"{count:,} variables are past this command's limit of {MAX_SHOWN_VARIABLES:,}"
        raise InputError(source, None, problem + advice)
