"""`lbmsolve predict`"""

import csv
import io
import math
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from lbmsolve.cli.output import JsonFlag, print_json, warn
from lbmsolve.formats.cells import number_in
from lbmsolve.learn.model import load_model
from lbmsolve.support.errors import UsageError
from lbmsolve.support.files import compressed_write, require_writable

app = typer.Typer(add_completion=False)


@app.command(epilog="Example: lbmsolve predict loans.npz applicants.csv -o decisions.csv")
def predict(
    model_file: Annotated[str, typer.Argument(metavar="MODEL", help="What learn -o saved.")],
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="A CSV with the model's columns; - is stdin.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="- is standard output.")
    ] = "-",
    as_json: JsonFlag = False,
) -> None:
    """Write each row's class and probabilities as CSV, or its free energy if there is no label."""
    check_outputs([model_file, table], [None if output == "-" else output])
    model = load_model(model_file)
    report: dict[str, Any]
    if model.label is None:
        report = {"free_energy": model.free_energy(table).tolist()}
        header, rows = ["free_energy"], ([f"{energy:.6f}"] for energy in report["free_energy"])
    else:
        found, (column, classes) = model.predict(table), (model.label.column, model.label.classes)
        for warning in found.warnings:
            warn(warning)
        if found.accuracy is not None and not as_json:
            print(f"accuracy {found.accuracy:.1%} on the rows with a label", file=sys.stderr)
        report = {
            "classes": model.classes.tolist(),
            "predictions": found.labels.tolist(),
            "probabilities": found.probabilities.tolist(),
            "accuracy": found.accuracy,
        }
        header = [_as_text(column), *(f"p({column}={name})" for name in classes)]
        cells = dict(zip(report["classes"], map(_as_text, classes), strict=True))
        rows = (
            [cells[chosen], *(f"{share:.6g}" for share in shares)]
            for chosen, shares in zip(report["predictions"], report["probabilities"], strict=True)
        )
    if output != "-" or not as_json:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([header, *rows])
        with compressed_write(output) if output != "-" else nullcontext(sys.stdout.buffer) as out:
            out.write(text.getvalue().encode(errors="replace"))
    if as_json:
        print_json(report)


def _as_text(cell: str) -> str:
    """So that no spreadsheet takes it for a formula."""
    is_risky = len(cell) > 1 and cell[0] in "=+-@" and math.isnan(number_in(cell))
    return "'" * is_risky + cell


def check_outputs(inputs: Sequence[str | None], outputs: Sequence[str | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace another file."""
    taken = [Path(path).resolve() for path in inputs if path is not None]
    for path in outputs:
        if path == "-":
            raise UsageError("this output needs a file name, since the report goes to stdout")
        if path is not None:
            if (place := Path(path).resolve()) in taken and not place.is_char_device():
                raise UsageError(f"{path} is named twice, and would be overwritten")
            require_writable(path)
            taken.append(place)
