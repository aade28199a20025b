"""A problem as factors: the form in which it is conditioned, split, counted and sampled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lbmsolve.logic.expression import (
    FALSE,
    TRUE,
    Expression,
    Gate,
    Kind,
    assuming,
    count_true,
    literals_of,
    operands_of,
    size_of,
)
from lbmsolve.logic.formulas import Group
from lbmsolve.support.arrays import Array, Bools


class Factor(NamedTuple):
    """It costs `costs[n]` when n operands are true. With no costs, its one operand must hold."""

    operands: tuple[Expression, ...]
    costs: tuple[int, ...] | None
    scope: frozenset[int]


def factor(operands: tuple[Expression, ...], costs: tuple[int, ...] | None = None) -> Factor:
    scope = frozenset([abs(literal) for part in operands for literal in literals_of(part)])
    return Factor(operands, costs, scope)


_SETTLED = factor(())
# A wider factor waits until the narrow ones force nothing more, or every step would reread it.
_NARROW = 32


def hard_factors(groups: Iterable[Group]) -> list[Factor]:
    return [
        factor((part,))
        for group in groups
        if group.hard
        for expression in group.expressions()
        for part in operands_of(Kind.AND, expression)
    ]


def soft_factors(groups: Iterable[Group]) -> list[Factor]:
    return [
        factor((expression,), (weight, 0))
        for group in groups
        if not group.hard
        for expression, weight in zip(group.expressions(), group.weights.tolist(), strict=True)
        if weight
    ]


class Conditioned(NamedTuple):
    known: set[int]  # the literals given, and those that the hard factors then force
    cost: int  # of the factors that are settled
    factors: list[Factor]  # the rest, which mention no known variable

    def world(self, variable_count: int) -> Bools:
        """The known values, with every other variable false."""
        values = np.zeros(variable_count, bool)
        values[[literal - 1 for literal in self.known if literal > 0]] = True
        return values


def occurrence_lists(factors: Sequence[Factor]) -> defaultdict[int, list[int]]:
    occurrences: defaultdict[int, list[int]] = defaultdict(list)
    for index, (_, _, scope) in enumerate(factors):
        for variable in scope:
            occurrences[variable].append(index)
    return occurrences


def condition(factors: Sequence[Factor], literals: Iterable[int]) -> Conditioned | None:
    """None if propagation proves that the hard factors cannot hold with these literals."""
    known, rest = set(literals), list(factors)
    occurrences = occurrence_lists(rest)
    pending = {index for index, each in enumerate(rest) if _may_settle(each)}
    fresh = set(known)
    waiting: set[int] = set()
    while fresh or pending or waiting:
        if any(-literal in known for literal in fresh):
            return None
        pending.update(index for literal in fresh for index in occurrences[abs(literal)])
        wide = {index for index in pending if len(rest[index].scope) > _NARROW}
        waiting |= wide
        pending -= wide
        if not pending:
            pending, waiting = waiting, set()
        fresh = set()
        for index in sorted(pending):
            operands, costs, _ = rest[index]
            if costs is not None:
                rest[index] = _soft_under(operands, costs, known)
            elif operands:
                if (left := assuming(operands[0], known)) == FALSE:
                    return None
                parts = operands_of(Kind.AND, left)
                fresh.update(part for part in parts if isinstance(part, int))
                gates = [factor((part,)) for part in parts if isinstance(part, Gate)]
                rest[index] = gates[0] if gates else _SETTLED
                for gate in gates[1:]:
                    for variable in gate.scope:
                        occurrences[variable].append(len(rest))
                    rest.append(gate)
        known |= fresh
        pending = set()
    cost = sum(costs[0] for operands, costs, _ in rest if costs and not operands)
    return Conditioned(known, cost, [each for each in rest if each.operands])


def _may_settle(each: Factor) -> bool:
    """Whether it is a constant, or a literal that must hold."""
    return not each.scope or (each.costs is None and isinstance(each.operands[0], int))


def _soft_under(
    operands: tuple[Expression, ...], costs: tuple[int, ...], known: set[int]
) -> Factor:
    parts = [assuming(operand, known) for operand in operands]
    varying, true_count = tuple(filter(size_of, parts)), parts.count(TRUE)
    costs = costs[true_count : true_count + len(varying) + 1]
    return factor((), costs[:1]) if min(costs) == max(costs) else factor(varying, costs)


def components(factors: Sequence[Factor]) -> list[tuple[Factor, ...]]:
    """The factors in sets that share no variable, each in its old order."""
    if len(factors) < 2:
        return [tuple(factors)] if factors else []
    leader = list(range(len(factors)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    first_occurrence: dict[int, int] = {}
    for index, (_, _, scope) in enumerate(factors):
        for variable in scope:
            leader[find(first_occurrence.setdefault(variable, index))] = index
    members: dict[int, list[Factor]] = {}
    for index, each in enumerate(factors):
        members.setdefault(find(index), []).append(each)
    return [tuple(group) for group in members.values()]


def scope_of(factors: Iterable[Factor]) -> set[int]:
    return set().union(*(each.scope for each in factors))


def independent_flips(
    factors: Sequence[Factor], model: set[int], variables: Iterable[int]
) -> Iterator[int]:
    """Variables that share no hard factor and can each be flipped: n of them make 2^n models."""
    occurrences, taken = occurrence_lists(factors), set[int]()
    for variable in variables:
        if taken.isdisjoint(occurrences[variable]):
            touched = [factors[index] for index in occurrences[variable]]
            kept = {x if x in model else -x for x in scope_of(touched)}
            flipped = kept ^ {variable, -variable}
            if all(assuming(each.operands[0], flipped) == TRUE for each in touched):
                yield variable
            taken.update(occurrences[variable])


def soft_costs(factors: Iterable[Factor], variables: Sequence[int], worlds: Bools) -> Array:
    """Each world's exact cost. A world is a row, with a column for each of `variables`."""
    truth = dict(zip(variables, worlds.T, strict=True))
    truth |= {-variable: ~column for variable, column in truth.items()}
    total = np.zeros(len(worlds), object)
    for operands, costs, _ in factors:
        if costs is not None:
            total += np.array(costs, object)[count_true(operands, truth.__getitem__)]
    return total
