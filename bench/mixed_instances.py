"""Seeded SAT and MaxSAT instances of mixed shape, each a moment of work for an exact solver."""

from itertools import combinations, pairwise
from random import Random
from typing import NamedTuple

Rows = list[list[int]]


class Instance(NamedTuple):
    name: str
    # Each clause with its weight, or None if it is hard.
    rows: list[tuple[list[int], int | None]]

    def wcnf(self) -> str:
        lines = (["h" if weight is None else weight, *clause, 0] for clause, weight in self.rows)
        return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def _literals(rng: Random, top: int, count: int) -> list[int]:
    return [rng.choice((-1, 1)) * each for each in rng.sample(range(1, top + 1), min(count, top))]


def _at_most_one(literals: list[int]) -> Rows:
    return [[-a, -b] for a, b in combinations(literals, 2)]


def _graph(rng: Random, top: int, degree: float) -> Rows:
    return [rng.sample(range(1, top + 1), 2) for _ in range(int(top * degree / 2))]


# Each shape gives hard clauses and soft ones. `size` is from 0 to 1.


def tiny(rng: Random, size: float) -> tuple[Rows, Rows]:
    top = 1 + int(7 * size)
    rows = [_literals(rng, top, rng.randint(1, 4)) for _ in range(rng.randint(1, 5 * top))]
    cut = rng.randrange(len(rows))
    return rows[:cut], rows[cut:]


def threshold(rng: Random, size: float) -> tuple[Rows, Rows]:
    length, ratio, most = rng.choice([(2, 1.0, 400), (3, 4.2, 140), (3, 3.5, 80), (4, 9.8, 45)])
    top = 5 + int(most * size)
    hard = [_literals(rng, top, length) for _ in range(int(ratio * top))]
    return hard, [_literals(rng, top, rng.randint(1, 2)) for _ in range(rng.randint(1, 25))]


def all_soft(rng: Random, size: float) -> tuple[Rows, Rows]:
    length, ratio = rng.choice([(2, 2.5), (3, 5.2)])
    top = 4 + int(40 * size)
    return [], [_literals(rng, top, length) for _ in range(int(ratio * top))]


def cut(rng: Random, size: float) -> tuple[Rows, Rows]:
    pairs = [[a, b * rng.choice((1, 1, -1))] for a, b in _graph(rng, 4 + int(36 * size), 3.5)]
    return [], pairs + [[-a, -b] for a, b in pairs]


def covering(rng: Random, size: float) -> tuple[Rows, Rows]:
    sets = range(1, 7 + int(60 * size))
    hard = [rng.sample(sets, rng.randint(2, 5)) for _ in range(int(1.3 * len(sets)))]
    return hard, [[-each] for each in sets]


def packing(rng: Random, size: float) -> tuple[Rows, Rows]:
    top = 7 + int(70 * size)
    groups = [rng.sample(range(1, top + 1), rng.randint(2, 6)) for _ in range(top // 2)]
    hard = [row for group in groups for row in _at_most_one(group)]
    return hard, [[each] for each in range(1, top + 1)]


def colouring(rng: Random, size: float) -> tuple[Rows, Rows]:
    """Exactly one colour a vertex. Some clashes are forbidden, and the others cost."""
    top, colours, strictness = 3 + int(30 * size), rng.randint(2, 4), rng.random()
    groups = [list(range(v * colours + 1, (v + 1) * colours + 1)) for v in range(top)]
    hard = groups + [row for group in groups for row in _at_most_one(group)]
    soft = [[rng.choice(group)] for group in groups]
    for a, b in _graph(rng, top, 1.2 * colours):
        clashes = [[-x, -y] for x, y in zip(groups[a - 1], groups[b - 1], strict=True)]
        (hard if rng.random() < strictness else soft).extend(clashes)
    return hard, soft


def pigeons(rng: Random, size: float) -> tuple[Rows, Rows]:
    holes = 2 + int(4 * size)
    birds = holes + rng.randint(-1, 2)
    places = [list(range(b * holes + 1, (b + 1) * holes + 1)) for b in range(birds)]
    hard = [row for hole in zip(*places, strict=True) for row in _at_most_one(list(hole))]
    placed = rng.randint(0, birds)
    return hard + places[:placed], places[placed:] + [[-rng.choice(row)] for row in places]


def equivalences(rng: Random, size: float) -> tuple[Rows, Rows]:
    """Chains and rings of implications, with wishes on both sides of them."""
    top, hard = 6 + int(150 * size), []
    for _ in range(top // 5):
        chain = _literals(rng, top, rng.randint(2, 5))
        hard += [[-a, b] for a, b in pairwise(chain + chain[: rng.random() < 0.7])]
    hard += [_literals(rng, top, 3) for _ in range(top // 3)]
    return hard, [_literals(rng, top, rng.randint(1, 2)) for _ in range(min(top, 70))]


def circuit(rng: Random, size: float) -> tuple[Rows, Rows]:
    inputs, hard = 3 + int(25 * size), []
    for gate in range(inputs + 1, 5 * inputs + 1):
        a, b = _literals(rng, gate - 1, 2)
        if rng.random() < 0.3:
            hard += [[-gate, a, b], [-gate, -a, -b], [gate, -a, b], [gate, a, -b]]
        else:
            hard += [[-gate, a], [-gate, b], [gate, -a, -b]]
    hard += [_literals(rng, 5 * inputs, 1) for _ in range(rng.randint(0, 4))]
    return hard, [_literals(rng, 5 * inputs, 1) for _ in range(min(2 * inputs, 40))]


SHAPES = (
    tiny,
    threshold,
    all_soft,
    cut,
    covering,
    packing,
    colouring,
    pigeons,
    equivalences,
    circuit,
)
WEIGHTS = {
    "unit": lambda rng: 1,
    "equal": lambda rng: 7,
    "small": lambda rng: rng.randint(1, 5),
    "some zero": lambda rng: rng.randint(0, 2),
    "diverse": lambda rng: rng.randint(1, 1000),
    "tiers": lambda rng: rng.choice((1, 2, 1000, 10**6)),
    "powers": lambda rng: 2 ** rng.randint(0, 63),
    "near 2^53": lambda rng: 2**53 + rng.randint(-1, 1),
    "huge": lambda rng: rng.choice((1, 2**63, 2**64 - 1)),
}


def _untidy(rng: Random, rows: Rows, may_be_empty: bool) -> Rows:
    """With repeated clauses and literals, tautologies, opposed units and empty clauses."""
    extra = []
    for clause in rng.sample(rows, min(len(rows), 3)):
        first = clause[0]
        extra += rng.choice([[clause], [[*clause, first]], [[*clause, -first]]])
        extra += rng.choice([[], [[first], [-first]], [[]]]) if may_be_empty else []
    return rows + extra


def mixed_instance(seed: int) -> Instance:
    rng = Random(seed)
    parts = rng.choices(SHAPES, k=rng.choice((1, 1, 1, 2)))
    hard, soft, top = [], [], 0
    for shape in parts:
        # A second part shares a few of the first one's variables.
        shift = max(0, top - rng.randint(0, 4))
        for rows, own in zip((hard, soft), shape(rng, rng.random() / len(parts)), strict=True):
            rows += [[each + shift * (1 if each > 0 else -1) for each in row] for row in own]
        top = max(abs(each) for row in hard + soft for each in row)
    if rng.random() < 0.3:
        hard, soft = _untidy(rng, hard, rng.random() < 0.03), _untidy(rng, soft, True)
    if rng.random() < 0.3:
        weighting = "hard"
        rows = [(row, None) for row in hard + soft[: rng.randint(1, 1 + len(soft) // 2)]]
    else:
        weighting = rng.choice(list(WEIGHTS))
        rows = [(row, None) for row in hard] + [(row, WEIGHTS[weighting](rng)) for row in soft]
    # Some are renumbered, with gaps and with signs flipped.
    if rng.random() < 0.5:
        numbers = _literals(rng, rng.choice((top, top, 2 * top, 20_000)), top)
        table = [0, *numbers, *(-each for each in reversed(numbers))]
        rows = [([table[each] for each in row], weight) for row, weight in rows]
        rng.shuffle(rows)
    return Instance(f"{' + '.join(shape.__name__ for shape in parts)}, {weighting}", rows)
