"""`lbmsolve translate`"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from lbmsolve.cli import flags
from lbmsolve.cli.output import JsonFlag, RawJson, json_object, print_json, warn
from lbmsolve.plots.canvas import picture_format
from lbmsolve.plots.network import plot_network
from lbmsolve.rbm.translation import Translation
from lbmsolve.rbm.wording import conjunction_writer, number_text, visible_labels
from lbmsolve.solve import translate as translating
from lbmsolve.solve.api import protect_input
from lbmsolve.support.files import display_name

app = typer.Typer(add_completion=False)


@app.command(epilog="Example: lbmsolve translate nixon.lbm -o machine.npz --plot machine.png")
def translate(
    file: flags.File,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Export NumPy arrays, not a listing."),
    ] = None,
    rounding: Annotated[
        bool, typer.Option("--round", help="Export the nearest floats, where none is exact.")
    ] = False,
    plot: Annotated[str | None, typer.Option(metavar="FILE", help="Draw the network.")] = None,
    epsilon: Annotated[
        str, typer.Option(metavar="E", help="A true conjunction's input, between 0 and 1.")
    ] = "0.5",
    confidence: Annotated[
        str, typer.Option(metavar="C", help="Multiply every weight and bias by this.")
    ] = "1",
    fold: Annotated[
        bool, typer.Option("--fold", help="Turn units of one literal into visible biases.")
    ] = False,
    given: flags.Assume = None,
    file_format: flags.Format = None,
    relaxed: flags.Relaxed = False,
    as_json: JsonFlag = False,
) -> None:
    """Show, export or draw the Restricted Boltzmann Machine of a .lbm, CNF or WCNF file."""
    if plot is not None:
        picture_format(plot)
    protect_input(file, [Path(path) for path in (output, plot) if path is not None])
    machine = translating.translate(
        file,
        given=given or (),
        epsilon=epsilon,
        confidence=confidence,
        fold=fold,
        format=file_format,
        relaxed=relaxed,
        warn=warn,
    )
    if output is not None:
        translating.save_machine(machine, output, round=rounding)
    if plot is not None:
        plot_network(machine, plot, title=Path(display_name(file)).name)
    if as_json:
        print_json(_summary(machine) | ({"file": output} if output else _parameters(machine)))
    else:
        print(_heading(machine))
        lines = [f"Written to {output}"] if output else _listing(machine)
        sys.stdout.writelines(f"{line}\n" for line in lines)


def _heading(machine: Translation) -> str:
    helpers = machine.names.count("")
    return (
        f"{machine.visible_count} visible units{f' ({helpers} helpers)' * bool(helpers)}, "
        f"{machine.hidden_count} hidden units, {len(machine.conjunctions.literals)} weights; "
        f"epsilon {number_text(machine.epsilon)}, confidence {number_text(machine.confidence)}, "
        f"offset {number_text(machine.offset)}"
    )


def _listing(machine: Translation) -> Iterator[str]:
    write = conjunction_writer(machine)
    rows = [("unit", "line", "weight", "bias", "conjunction")]
    for number, (literals, weight, bias, line) in enumerate(machine.units(), 1):
        rows.append(
            (f"h{number}", str(line), number_text(weight), number_text(bias), write(literals))
        )
    layout = "".join(f"{{:>{max(len(row[column]) for row in rows)}}}  " for column in range(4))
    yield ""
    yield from (layout.format(*row) + row[4] for row in rows)
    if machine.folded.any():
        yield "\nvisible biases"
        for label, bias in zip(visible_labels(machine), machine.visible_bias, strict=True):
            if bias:
                yield f"{label}: {number_text(bias)}"


def _summary(machine: Translation) -> dict[str, object]:
    return {
        "visible_count": machine.visible_count,
        "helper_count": machine.names.count(""),
        "hidden_count": machine.hidden_count,
        "epsilon": RawJson(number_text(machine.epsilon)),
        "confidence": RawJson(number_text(machine.confidence)),
        "offset": RawJson(number_text(machine.offset)),
    }


def _parameters(machine: Translation) -> dict[str, object]:
    write = conjunction_writer(machine)
    units = (
        json_object(
            {
                "conjunction": write(literals),
                "literals": literals,
                "weight": RawJson(number_text(weight)),
                "bias": RawJson(number_text(bias)),
                "line": line,
            }
        )
        for literals, weight, bias, line in machine.units()
    )
    return {
        "names": machine.names,
        "visible_bias": RawJson(f"[{', '.join(map(number_text, machine.visible_bias))}]"),
        "units": RawJson(f"[{', '.join(units)}]"),
    }
