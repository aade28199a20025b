"""A result's JSON fields, for the single commands and for a batch's lines."""

from lbmsolve.formats.dimacs_writer import assignment_pieces
from lbmsolve.formats.json_text import LongList, exact_number, violations_json
from lbmsolve.logic.weights import cost_text
from lbmsolve.solve.commands import COMMANDS
from lbmsolve.solve.result import Result


def result_fields(result: Result, command: str, seconds: float) -> dict[str, object]:
    objective, bound = COMMANDS[command].objective
    value = getattr(result, objective)
    assignment: object = None
    if result.names is not None:
        assignment = result.assignment
    elif (values := result.values) is not None:
        assignment = LongList(lambda: (piece[:-1] for piece in assignment_pieces(values, b",")))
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
