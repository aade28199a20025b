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


def weighted_cnf_text(rng):
    """A CNF over 7 variables with an XOR, each literal's weight, and the models as literals."""
    rows = [[rng.choice((-v, v)) for v in rng.sample(range(1, 7), 3)] for _ in range(8)]
    choices = ["0.1", "0.2", "0.3", "0.6", "1/3", "2e1", "1"]
    written = {x: rng.choice(choices) for v in range(1, 8) for x in (v, -v)}
    written[rng.choice(list(written))] = rng.choice(["0", "5"])
    lines = ["p cnf 7 8", "x 1 2 3 4 -5 0", *(" ".join(map(str, [*row, 0])) for row in rows)]
    lines += (f"c p weight {literal} {weight} 0" for literal, weight in written.items())
    solutions = [
        world
        for world in product(*((v, -v) for v in range(1, 8)))
        if all(set(row) & set(world) for row in rows) and len({1, 2, 3, 4, -5} & set(world)) % 2
    ]
    return "\n".join(lines) + "\n", {x: Fraction(w) for x, w in written.items()}, solutions
