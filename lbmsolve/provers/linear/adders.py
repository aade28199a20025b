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


def find_adders(rows: list[list[int]]) -> list[Adder]:
    """Each is an exclusive or, and a majority or an AND of the same inputs."""
    parities = Counter(
        (*sorted(map(abs, row)), sum(literal < 0 for literal in row) % 2)
        for row in rows
        if 3 <= len(row) <= 4
    )
    xors = [key for key, count in parities.items() if count >= 2 ** (len(key) - 3)]
    named = {variable for *variables, _ in xors for variable in variables}
    completions: _Completions = defaultdict(set)
    for row in rows:
        if 2 <= len(row) <= 3 and not named.isdisjoint(map(abs, row)):
            ordered = sorted(row, key=abs)
            for index, literal in enumerate(ordered):
                completions[(*ordered[:index], *ordered[index + 1 :])].add(literal)
    adders: dict[int, Adder] = {}
    # Full adders first: half of one's clauses could pass for a half adder's.
    for *variables, negations in sorted(xors, key=len, reverse=True):
        for total in variables:
            others = [variable for variable in variables if variable != total]
            for inputs, carry in _carries(others, completions):
                if abs(carry) not in variables:
                    is_odd = (negations + sum(literal < 0 for literal in inputs)) % 2
                    adders.setdefault(abs(carry), Adder(inputs, total if is_odd else -total, carry))
    return _fed_by_full_adders(list(adders.values()))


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


def _carries(
    variables: list[int], completions: _Completions
) -> Iterator[tuple[tuple[int, ...], int]]:
    nothing: set[int] = set()
    for inputs in product(*((variable, -variable) for variable in variables)):
        # A carry implies one of any two of three inputs, or each of two.
        parts = [completions.get(part, nothing) for part in combinations(inputs, len(inputs) - 1)]
        yield from ((inputs, -literal) for literal in set.intersection(*parts))
        if len(inputs) == 2:
            yield from ((inputs, carry) for carry in completions.get((-inputs[0], -inputs[1]), ()))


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
