"""`lbmsolve predict`"""

import csv
import io
import sys
from contextlib import nullcontext
from typing import Annotated, Any

import typer

from lbmsolve.cli.output import JsonFlag, print_json, warn
from lbmsolve.formats.cells import formula_proof
from lbmsolve.learn.model import load_model
from lbmsolve.support.files import check_outputs, compressed_write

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
        report = {"free_energy": model.free_energy(table, warn).tolist()}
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
        header = [formula_proof(column), *(f"p({column}={name})" for name in classes)]
        cells = dict(zip(report["classes"], map(formula_proof, classes), strict=True))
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
