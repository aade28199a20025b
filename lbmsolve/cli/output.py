"""Printing that all commands share."""

import sys
from collections.abc import Mapping
from typing import Annotated

import typer

from lbmsolve.formats.json_text import json_pieces

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Output = Annotated[
    str, typer.Option("--output", "-o", metavar="FILE", help="- is standard output.")
]


def print_json(fields: Mapping[str, object]) -> None:
    sys.stdout.writelines(json_pieces(fields))
    print()


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
