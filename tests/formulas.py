"""Random `.lbm` text, each formula with a plain Python twin that says what it means."""

from fractions import Fraction
from functools import reduce
from itertools import product
from operator import xor

_BINARY = {
    "&": all,
    "|": any,
    "^": lambda values: reduce(xor, values),
    "->": lambda values: reduce(lambda then, given: then or not given, reversed(values)),
    "<->": lambda values: reduce(lambda one, two: one == two, values),
}
_COUNTERS = {"atleast": int.__ge__, "atmost": int.__le__, "exactly": int.__eq__}
_WEIGHTS = [
    ["1"],
    ["0", "1", "2", "3"],
    ["0.1", "0.25", "1.5", "1000"],
    ["1", "2", str(2**62), str(2**62 + 1), str(2**64 - 1)],
]


def random_expression(rng, names, depth):
    """(text, function of a dict of values)."""
    if depth == 0 or rng.random() < 0.15:
        if rng.random() < 0.05:
            constant = rng.random() < 0.5
            return str(constant).lower(), lambda _: constant
        name = rng.choice(names)
        text, function = name, lambda world: world[name]
    else:
        word = rng.choice([*_BINARY, *_COUNTERS])
        count = rng.randint(2, 3 if word in _BINARY else 5)
        texts, parts = zip(
            *(random_expression(rng, names, depth - 1) for _ in range(count)), strict=True
        )
        if word in _BINARY:
            text = "(" + f" {word} ".join(texts) + ")"
            function = lambda world: _BINARY[word]([part(world) for part in parts])  # noqa: E731
        else:
            bound = rng.randint(0, count)
            text = f"{word}({bound}, {', '.join(texts)})"
            function = lambda world: _COUNTERS[word](sum(part(world) for part in parts), bound)  # noqa: E731
    return (
        (f"~{text}", lambda world: not function(world)) if rng.random() < 0.3 else (text, function)
    )


class RandomBase:
    def __init__(self, rng, most_names=5, hard_chance=0.25, depth=2, most_formulas=5):
        names = [f"v{number}" for number in range(rng.randint(1, most_names))]
        weights, lines, self.formulas = rng.choice(_WEIGHTS), [], []
        for _ in range(rng.randint(1, most_formulas)):
            text, function = random_expression(rng, names, rng.randint(0, depth))
            weight = None if rng.random() < hard_chance else rng.choice(weights)
            lines.append(text if weight is None else f"{weight}: {text}")
            self.formulas.append((function, weight and Fraction(weight)))
        self.text = "\n".join(lines)

    def cost(self, world):
        failing = [weight for function, weight in self.formulas if not function(world)]
        return None if None in failing else sum(failing)

    def satisfied_weight(self, world):
        hard = sum(weight or 0 for _, weight in self.formulas) + 1
        return sum(hard if w is None else w for function, w in self.formulas if function(world))


def worlds(names):
    return [
        dict(zip(names, values, strict=True))
        for values in product((False, True), repeat=len(names))
    ]


def listed(prefix, count, separator=", "):
    return separator.join(f"{prefix}{number}" for number in range(count))
