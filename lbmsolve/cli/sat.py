"""`lbmsolve sat`"""

from typing import Annotated

import typer

from lbmsolve.cli.solving import SharedFlags, solving_command
from lbmsolve.solve import api


def sat(
    shared: SharedFlags,
    proof: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write a DRAT proof if unsatisfiable.")
    ] = None,
) -> None:
    """Decide a CNF or .lbm file. Exit 10: satisfiable; 20: unsatisfiable; 0: unknown."""
    shared.solve(api.sat, proof=proof)


app = solving_command(sat, "lbmsolve sat puzzle.cnf --proof puzzle.drat")
