"""Finding the binary adders among clauses.

An encoder may give only one direction of a gate's definition, so half of its clauses will do.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import NamedTuple

# By some literals in order: those that complete them to a clause.
_Completions = dict[tuple[int, ...], set[int]]


class Adder(NamedTuple):
    """Literals such that the inputs, two or three, add up to `total` + 2 * `carry`."""

    inputs: tuple[int, ...]
    total: int
    carry: int

    @property
    def outputs(self) -> tuple[int, int]:
        """As variables."""
        return abs(self.total), abs(self.carry)

    @property
    def terms(self) -> list[tuple[int, int]]:
        """Literals and factors whose products add up to 0."""
        return [*((literal, 1) for literal in self.inputs), (self.total, -1), (self.carry, -2)]


class _Match(NamedTuple):
    """The least is the likeliest. Copies of an adder are told apart by their outputs' numbers."""

    is_one_sided: bool
    distance: int
    adder: Adder


def find_adders(rows: list[list[int]]) -> list[Adder]:
    """Each is an exclusive or, and a majority or an AND of the same inputs."""
    parities = Counter(
        (*sorted(map(abs, row)), sum(literal < 0 for literal in row) % 2)
        for row in rows
        if 3 <= len(row) <= 4
    )
    xors = [
        (variables, negations)
        for (*variables, negations), count in parities.items()
        if count >= 2 ** (len(variables) - 2) and len(set(variables)) == len(variables)
    ]
    named = {variable for variables, _ in xors for variable in variables}
    completions: _Completions = defaultdict(set)
    for row in rows:
        if 2 <= len(row) <= 3 and not named.isdisjoint(map(abs, row)):
            ordered = sorted(row, key=abs)
            for index, literal in enumerate(ordered):
                completions[(*ordered[:index], *ordered[index + 1 :])].add(literal)
    by_carry: dict[int, Adder] = {}
    # Full adders first: some of one's clauses could pass for a half adder's.
    for variables, negations in sorted(xors, key=lambda xor: -len(xor[0])):
        matches = _matches(variables, negations, completions)
        if free := [match for match in matches if abs(match.adder.carry) not in by_carry]:
            adder = min(free).adder
            by_carry[abs(adder.carry)] = adder
    return _fed_by_full_adders(list(by_carry.values()))


def _matches(variables: list[int], negations: int, completions: _Completions) -> Iterator[_Match]:
    """The adders that an exclusive or may be part of. Its clauses negate this many, modulo 2."""

    def common(parts: Iterable[tuple[int, ...]]) -> set[int]:
        return set.intersection(*(completions.get(part, set()) for part in parts))

    for total in variables:
        for inputs in product(*((one, -one) for one in variables if one != total)):
            # Any two inputs imply the carry, and it allows no more than one false input in three.
            implied = common(combinations([-literal for literal in inputs], 2))
            implying = {-literal for literal in common(combinations(inputs, len(inputs) - 1))}
            for carry in implied | implying:
                if abs(carry) not in variables:
                    is_odd = (negations + sum(literal < 0 for literal in inputs)) % 2
                    adder = Adder(inputs, total if is_odd else -total, carry)
                    yield _Match(carry not in implied & implying, abs(abs(carry) - total), adder)


def _fed_by_full_adders(adders: list[Adder]) -> list[Adder]:
    """Other encodings hold half adders by chance, and are better left whole."""
    halves = defaultdict(list)
    for adder in adders:
        for literal in adder.inputs if len(adder.inputs) == 2 else ():
            halves[abs(literal)].append(adder)
    kept = [adder for adder in adders if len(adder.inputs) == 3]
    for adder in kept:
        kept += halves.pop(abs(adder.total), []) + halves.pop(abs(adder.carry), [])
    return list(dict.fromkeys(kept))


def without_adders(rows: list[list[int]], adders: Iterable[Adder]) -> list[list[int]]:
    """The clauses that do not lie within one adder."""
    members = defaultdict(list)
    for adder in adders:
        variables = {*map(abs, adder.inputs), *adder.outputs}
        for output in adder.outputs:
            members[output].append(variables)

    def is_within(variables: set[int]) -> bool:
        return any(variables <= own for variable in variables for own in members.get(variable, ()))

    return [row for row in rows if not (2 <= len(row) <= 4 and is_within(set(map(abs, row))))]
