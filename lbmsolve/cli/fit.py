"""`lbmsolve fit`"""

from typing import Annotated

import typer

from lbmsolve.cli.output import JsonFlag, print_json, warn
from lbmsolve.cli.process import seconds_since_start
from lbmsolve.qbbn.api import Network
from lbmsolve.support.errors import UsageError
from lbmsolve.support.files import check_outputs

app = typer.Typer(add_completion=False)


@app.command(epilog="Example: lbmsolve fit dating-unknown.qbbn worlds.csv -o dating.qbbn")
def fit(
    rules: Annotated[str, typer.Argument(metavar="RULES", help="Rules with ? for parameters.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="A CSV with one world a row.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT.qbbn", help="Write the fitted rules here."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the starting point.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Learn a rule file's parameters from worlds, in which values may be missing."""
    if output == "-":
        raise UsageError("-o needs a file name, since the parameters go to standard output")
    check_outputs([data], [output])
    network = Network.read(rules)
    for warning in network.warnings:
        warn(warning)
    fitted = network.fit(data, seed=seed)
    if output is not None:
        fitted.save(output)
    for line, _, kind, value in fitted.parameters:
        if value is None:
            warn(f"{rules}:{line}: the data says nothing about this {kind}; it stays '?'")
    if as_json:
        print_json(
            {
                "method": fitted.method,
                "log_likelihood": fitted.log_likelihood,
                "worlds": fitted.worlds,
                "seconds": round(seconds_since_start(), 6),
                "parameters": [parameter._asdict() for parameter in fitted.parameters],
            }
        )
        return
    for line, statement, kind, value in fitted.parameters:
        print(f"{kind:<11} {'?' if value is None else f'{value:.6g}':<11} line {line}: {statement}")
    score = "" if fitted.log_likelihood is None else f", log likelihood {fitted.log_likelihood:.2f}"
    print(f"{fitted.worlds:,} worlds, {fitted.method}{score}")
