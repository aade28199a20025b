"""JSON in which large and decimal numbers keep all their digits."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal


class RawJson(str):
    """Text that is JSON already, such as a decimal that a float would round."""


@dataclass(frozen=True)
class LongList:
    """A list that is written as it is made. Each run is the JSON of one item or of several."""

    runs: Callable[[], Iterable[str]]


def exact_number(number: int | Decimal | None) -> RawJson | None:
    return None if number is None else RawJson(format(Decimal(number), "f"))


def json_pieces(fields: Mapping[str, object]) -> Iterator[str]:
    yield "{"
    for place, (key, value) in enumerate(fields.items()):
        yield f"{', ' * bool(place)}{json.dumps(key)}: "
        if isinstance(value, LongList):
            yield "["
            yield from (", " * bool(number) + run for number, run in enumerate(value.runs()))
            yield "]"
        else:
            yield value if isinstance(value, RawJson) else json.dumps(value)
    yield "}"


def json_object(fields: Mapping[str, object]) -> RawJson:
    return RawJson("".join(json_pieces(fields)))


def violations_json(violations: Iterable[tuple[int, str, int | Decimal | None]]) -> LongList:
    return LongList(
        lambda: (
            f'{{"line": {line}, "text": {json.dumps(text)}, '
            f'"weight": {exact_number(weight) or "null"}}}'
            for line, text, weight in violations
        )
    )
