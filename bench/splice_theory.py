"""The UCI splice-junction theory, which is written in a notation of its own, as `.lbm`."""

import re

_BASES = {"M": "ac", "R": "ag", "Y": "ct"}
_CLASSES = ("EI", "IE", "N")
_PATTERN = r"@(-?\d+) '(\w+)'"


def _bases(start: int, pattern: str) -> list[str]:
    """A formula for each letter. There is no position 0."""
    positions = [place for place in range(start, start + len(pattern) + 1) if place]
    return [
        "("
        + " | ".join(f'"p{place:+}={base}"' for base in _BASES.get(letter, letter.lower()))
        + ")"
        for place, letter in zip(positions, pattern, strict=False)
    ]


def _premise(text: str) -> str:
    if found := re.fullmatch(rf"(\d+) of \({_PATTERN}\)", text):
        return f"atleast({found[1]}, {', '.join(_bases(int(found[2]), found[3]))})"
    if found := re.fullmatch(_PATTERN, text):
        return " & ".join(_bases(int(found[1]), found[2]))
    if found := re.fullmatch(r"not\((.*)\)", text):
        return f"~{_premise(found[1])}"
    return text.replace("-", "_")


def splice_rules(theory: str) -> str:
    bodies: dict[str, list[str]] = {}
    for head, body in re.findall(r"^(\S+) ::?- (.*)\.$", theory, re.MULTILINE):
        premises = " & ".join(_premise(part.strip()) for part in body.split(","))
        bodies.setdefault(_premise(head), []).append(premises)
    lines = [f"{head} <-> {' | '.join(options)}" for head, options in bodies.items()]
    return "\n".join([*lines, *(f'"y={name}" <-> {name}' for name in _CLASSES)]) + "\n"
