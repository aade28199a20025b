"""Printing that all commands share."""

import json
import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


class RawJson(str):
    """Text that is JSON already, such as a decimal that a float would round."""


def exact_number(number: int | Decimal | None) -> RawJson | None:
    return None if number is None else RawJson(format(Decimal(number), "f"))


def json_object(fields: Mapping[str, object]) -> RawJson:
    members = (
        f"{json.dumps(key)}: {value if isinstance(value, RawJson) else json.dumps(value)}"
        for key, value in fields.items()
    )
    return RawJson("{" + ", ".join(members) + "}")


def print_json(fields: Mapping[str, object]) -> None:
    print(json_object(fields))


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
