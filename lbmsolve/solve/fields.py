"""A result's JSON fields, for the single commands and for a batch's lines."""

from lbmsolve.formats.json_text import RawJson, exact_number, violations_json
from lbmsolve.formats.numbers import format_integers
from lbmsolve.logic.clauses import signed_literals
from lbmsolve.logic.weights import cost_text
from lbmsolve.solve.result import Result


def result_fields(result: Result, is_cut: bool, seconds: float) -> dict[str, object]:
    objective, bound = ("cut", "upper_bound") if is_cut else ("cost", "lower_bound")
    value = getattr(result, objective)
    assignment: object = None
    if result.names is not None:
        assignment = result.assignment
    elif result.values is not None:
        assignment = RawJson(
            f"[{format_integers(signed_literals(result.values), b',')[:-1].decode()}]"
        )
    return {
        "status": result.status,
        objective: exact_number(value),
        "cost_text": None if value is None else cost_text(value),
        bound: exact_number(getattr(result, bound)),
        "found_by": result.found_by,
        "stopped": result.stopped,
        "seconds": round(seconds, 6),
        "search_seconds": result.search_seconds and round(result.search_seconds, 6),
        "steps": result.steps,
        "seed": result.seed,
        "notes": result.notes,
        "assignment": assignment,
    } | ({} if result.violated is None else {"violated": violations_json(result.violated)})
