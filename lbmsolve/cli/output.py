"""Printing that all commands share."""

import json
import sys
from collections.abc import Mapping
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


class RawJson(str):
    """Text that is JSON already, such as a decimal that a float would round."""


def print_json(fields: Mapping[str, object]) -> None:
    members = (
        f"{json.dumps(key)}: {value if isinstance(value, RawJson) else json.dumps(value)}"
        for key, value in fields.items()
    )
    print("{" + ", ".join(members) + "}")


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
