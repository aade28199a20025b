"""Random programs, and their exact meaning by enumerating every world."""

import itertools
import math
import random
from typing import NamedTuple


class Line(NamedTuple):
    head: int
    # Each premise's number and the value that it needs.
    body: tuple
    # A probability, or a pair of weights.
    strength: object


class Random(NamedTuple):
    strata: list
    lines: list
    evidence: dict

    def text(self, queries=True):
        def literal(node, value):
            return f"{'' if value else '~'}p{node}"

        out = []
        for head, body, strength in self.lines:
            weighted = isinstance(strength, tuple)
            number = "weight {} else {}".format(*strength) if weighted else strength
            premises = " & ".join(literal(*premise) for premise in body)
            out.append(f"{number}: {premises}{' -> ' if body else ''}p{head}")
        out += [f"observe {literal(*seen)}" for seen in self.evidence.items()]
        nodes = [node for stratum in self.strata for node in stratum]
        return "\n".join(out + [f"query p{node}" for node in nodes if queries])


def random_program(seed, *, rare=False, cycles=True, most_causes=10):
    rng = random.Random(seed)
    strata, lines, causes = [], [], 0
    chances = [1e-7, 1e-4, 0.01, 0.5] if rare else [0.1, 0.35, 0.5, 0.9]
    while sum(map(len, strata)) < 8:
        earlier = [node for stratum in strata for node in stratum]
        size = rng.choice([1, 1, 1, 2, 3, 5]) if cycles else 1
        own = list(range(len(earlier), len(earlier) + size))
        strata.append(own)
        weighted = size == 1 and causes < most_causes and rng.random() < 0.3
        causes += weighted
        for head in own:
            for turn in range(rng.randint(1, 3) + (size > 1)):
                outside = rng.sample(earlier, min(len(earlier), rng.choice([0, 1, 1, 2, 4])))
                body = [(node, rng.random() < 0.7) for node in outside]
                if size > 1 and turn == 0:
                    body = [*body[: rng.randint(0, 1)], (own[own.index(head) - 1], True)]
                elif cycles and not weighted and rng.random() < 0.25:
                    body.append((rng.choice(own), True))
                if weighted:
                    strength = (rng.choice([-2, 0.7, 1.5, 3]), rng.choice([0, -0.4]))
                elif causes < most_causes and (not body or rng.random() < 0.5):
                    strength, causes = rng.choice(chances), causes + 1
                else:
                    strength = 1 if body else 0
                lines.append(Line(head, tuple(body), strength))
    nodes = range(sum(map(len, strata)))
    evidence = {node: rng.random() < 0.7 for node in rng.sample(nodes, rng.randint(rare, 3))}
    return Random(strata, lines, evidence)


def every_world(program):
    """Each setting of the causes and log-linear propositions: its probability and its truths."""
    lines = program.lines
    weighted = sorted({line.head for line in lines if isinstance(line.strength, tuple)})
    coins = [i for i, line in enumerate(lines) if line.head not in weighted and line.strength % 1]
    for bits in itertools.product([False, True], repeat=len(coins) + len(weighted)):
        fires = dict(zip(coins, bits, strict=False))
        chance = math.prod(lines[i].strength if fires[i] else 1 - lines[i].strength for i in coins)
        true = {node for node, bit in zip(weighted, bits[len(coins) :], strict=True) if bit}

        def holds(line, true=true):
            return all((node in true) == value for node, value in line.body)

        for stratum in program.strata:
            own = [(i, line) for i, line in enumerate(lines) if line.head in stratum]
            if stratum[0] in weighted:
                odds = sum(line.strength[not holds(line)] for _, line in own)
                chance /= 1 + math.exp(-odds if stratum[0] in true else odds)
                continue
            for _ in stratum:
                true.update([r.head for i, r in own if fires.get(i, r.strength) and holds(r)])
        yield chance, true


def agreeing(program):
    seen = program.evidence.items()
    return [w for w in every_world(program) if all((node in w[1]) == value for node, value in seen)]


def posterior(program):
    """The probability of the evidence, and of each proposition given it."""
    worlds = agreeing(program)
    total = sum(chance for chance, _ in worlds)
    nodes = [node for stratum in program.strata for node in stratum] if total else []
    return total, {f"p{n}": sum(c for c, true in worlds if n in true) / total for n in nodes}
