"""Printing that all commands share."""

import json
import sys
from collections.abc import Iterable, Mapping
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


def violations_json(violations: Iterable[tuple[int, str, int | Decimal | None]]) -> RawJson:
    objects = (
        json_object({"line": line, "text": text, "weight": exact_number(weight)})
        for line, text, weight in violations
    )
    return RawJson(f"[{', '.join(objects)}]")


def print_json(fields: Mapping[str, object]) -> None:
    print(json_object(fields))


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
