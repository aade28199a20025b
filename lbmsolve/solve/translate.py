"""`translate`: from a file to the machine that is written out."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from lbmsolve.formats.npz import exact_float, nearest_float, write_npz
from lbmsolve.formats.sources import Source, load_problem, source_name
from lbmsolve.logic.given import Given, resolve_literals
from lbmsolve.logic.weights import parse_weight
from lbmsolve.rbm.translation import TooLargeError, Translation, translate_problem
from lbmsolve.solve.api import refuse_graph, warn_of_literal_weights
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.files import FilePath

Number = int | float | Decimal | Fraction | str

MACHINE_VERSION = 1


def translate(
    source: Source,
    *,
    given: Given = (),
    epsilon: Number = 0.5,
    confidence: Number = 1,
    fold: bool = False,
    format: str | None = None,
    relaxed: bool = False,
    warn: Callable[[str], None] = lambda _: None,
) -> Translation:
    """The machine whose least energy is -ε · confidence times the weight of what is satisfied.

    With `fold`, a conjunction of one literal becomes a visible bias, not a hidden unit.
    """
    margin, factor = exact_option("epsilon", epsilon), exact_option("the confidence", confidence)
    problem = load_problem(source, format=format, relaxed=relaxed, usual_format="lbm", warn=warn)
    clamped = resolve_literals(refuse_graph(source, problem), given)
    warn_of_literal_weights("translate", source, problem, warn)
    try:
        return translate_problem(
            problem, clamped=clamped, epsilon=margin, confidence=factor, fold=fold
        )
    except TooLargeError as error:
        raise InputError(source_name(source), None, str(error)) from None


def save_machine(machine: Translation, path: FilePath, *, round: bool = False) -> None:
    """Write the `.npz`, unless that would round a weight and `round` does not allow it."""
    write_npz(path, MACHINE_VERSION, machine.arrays(nearest_float if round else exact_float))


def exact_option(name: str, number: Number) -> Fraction:
    """Through text, so that the float 0.1 means one tenth."""
    if isinstance(number, Fraction):
        return number
    try:
        digits, places = parse_weight(str(number))
    except ValueError:
        raise UsageError(f"{name} must be a decimal number above 0, not {number}") from None
    return Fraction(digits, 10**places)
