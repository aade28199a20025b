"""JSON in which large and decimal numbers keep all their digits."""

import json
from collections.abc import Iterable, Mapping
from decimal import Decimal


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
