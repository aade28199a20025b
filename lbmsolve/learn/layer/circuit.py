"""A decision diagram as flat arrays, so that one compilation serves every row of every batch."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lbmsolve.counting.diagram import Diagram
from lbmsolve.learn.layer.passes import Wiring
from lbmsolve.learn.layer.rules import ContradictoryRulesError
from lbmsolve.logic.factors import Factor, occurrence_lists, scope_of
from lbmsolve.support.arrays import Array, starts_of

# Variables read while building. Counting work, not time, gives every machine the same outcome.
_WORK, _WORK_PER_VARIABLE = 600_000, 50
_FEW_FACTORS = 16
_RUN = 8


class Circuit(NamedTuple):
    """A world costs `least_cost` plus the `extra_costs` of the branches that it takes."""

    wiring: Wiring
    extra_costs: Array  # Python integers
    least_cost: int


def compile_circuit(factors: Sequence[Factor], count: int, patience: int = 1) -> Circuit | None:
    """Over variables 1 to `count`. None if that takes too much work."""
    diagram = Diagram(factors, choose=_centre_if_sparse)
    size = sum(len(each.scope) for each in factors)
    for _ in diagram.build():
        if diagram.work > patience * (_WORK + _WORK_PER_VARIABLE * size):
            return None
    if not diagram.is_built:
        return None
    if diagram.best_count == 0:
        raise ContradictoryRulesError
    return _flattened(diagram, count)


def _flattened(diagram: Diagram, count: int) -> Circuit:
    branches: list[list[int]] = []
    extra_costs: list[int] = []
    widths: list[int] = []

    def add_node(choices: list[list[int]], costs: list[int]) -> int:
        branches.extend(choices)
        extra_costs.extend(costs)
        widths.append(len(choices))
        return 2 * count + len(widths) - 1

    either_way: dict[int, int] = {}

    def free(variable: int) -> int:
        if variable not in either_way:
            either_way[variable] = add_node([[variable - 1], [count + variable - 1]], [0, 0])
        return either_way[variable]

    products: dict[tuple[int, ...], int] = {}

    def shared(literals: list[int]) -> list[int]:
        """Runs of neighbours become nodes: a one-of-n choice repeats them in every branch."""
        places = sorted(each - 1 if each > 0 else count - each - 1 for each in literals)
        entries = [(place, place) for place in places]
        while len(entries) > _RUN:
            merged = []
            for block, members in groupby(entries, lambda entry: entry[0] // _RUN):
                run = tuple(slot for _, slot in members)
                if len(run) > 1 and run not in products:
                    products[run] = add_node([list(run)], [0])
                merged.append((block, products.get(run, run[0])))
            entries = merged
        return [slot for _, slot in entries]

    slots: list[int] = []
    for node in diagram.nodes:
        choices = [
            shared(branch.literals)
            + [free(variable) for variable in branch.free]
            + [slots[child] for child in branch.children]
            for branch in node.branches
        ]
        costs = [branch.least - node.least for branch in node.branches]
        slots.append(add_node(choices, costs) if choices else -1)
    unused = set(range(1, count + 1)) - set(diagram.variables)
    add_node([[slots[-1], *map(free, sorted(unused))]], [0])
    wiring = Wiring(
        starts_of(np.array(widths)),
        starts_of(np.array([len(branch) for branch in branches])),
        np.array([slot for branch in branches for slot in branch], np.uint32),
    )
    return Circuit(wiring, np.array(extra_costs, object), diagram.least_cost)


def _centre_if_sparse(component: tuple[Factor, ...]) -> int | None:
    size = sum(len(each.scope) for each in component)
    if len(component) > _FEW_FACTORS and size < len(component) + 2 * len(scope_of(component)):
        return _centre(component)
    return None


def _centre(component: tuple[Factor, ...]) -> int:
    """The variable that best halves a spanning tree, and so a taxonomy or any near tree."""
    occurrences = occurrence_lists(component)
    order, crossed = [min(occurrences)], set[int]()
    parents = {order[0]: 0}
    for variable in order:
        for index in occurrences[variable]:
            if index not in crossed:
                crossed.add(index)
                reached = [other for other in component[index].scope if other not in parents]
                parents.update(dict.fromkeys(reached, variable))
                order += reached
    sizes = dict.fromkeys(order, 1)
    for variable in reversed(order[1:]):
        if 2 * sizes[variable] > len(order):
            return variable
        sizes[parents[variable]] += sizes[variable]
    return order[0]
