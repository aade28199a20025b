"""Printing that all commands share."""

import sys
from collections.abc import Mapping
from typing import Annotated

import typer

from lbmsolve.formats.json_text import RawJson as RawJson
from lbmsolve.formats.json_text import exact_number as exact_number
from lbmsolve.formats.json_text import json_object as json_object
from lbmsolve.formats.json_text import violations_json as violations_json

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def print_json(fields: Mapping[str, object]) -> None:
    print(json_object(fields))


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
