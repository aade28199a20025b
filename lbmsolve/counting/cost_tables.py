"""Factors as small tables of exact costs, and those as tables of log weights."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from lbmsolve.counting.lowering import Lowering
from lbmsolve.counting.tables import Table
from lbmsolve.logic.expression import Expression, Kind, count_true, operands_of
from lbmsolve.logic.factors import Factor, factor
from lbmsolve.support.arrays import Array, Bools

_WIDEST = 9
FORBIDDEN = -1


class CostTable(NamedTuple):
    scope: tuple[int, ...]
    # An axis for each variable, false then true. The least allowed entry is 0.
    costs: Array


def cost_tables(factors: Iterable[Factor], variable_count: int) -> tuple[list[CostTable], int]:
    """The tables, and what every world costs beside them.

    Wide factors become chains, over helper variables that are numbered after `variable_count`.
    """
    lowering, narrow, constant = Lowering(variable_count, chained=True), [], 0
    for each in factors:
        if len(each.scope) <= _WIDEST:
            narrow.append(each)
        elif each.costs is None:
            parts = operands_of(Kind.AND, lowering.lowered(each.operands[0]))
            narrow += [factor((part,)) for part in parts]
        else:
            constant += min(each.costs)
            narrow += [factor((case,), (0, cost)) for case, cost in lowering.cases(each)]
    narrow += [factor((definition,)) for definition in lowering.definitions()]
    # Factors over the same variables share a table, so that their costs cancel exactly.
    alike: dict[frozenset[int], list[Factor]] = {}
    for each in narrow:
        alike.setdefault(each.scope, []).append(each)
    tables = []
    for variables, members in alike.items():
        table, least = _tabulated(tuple(sorted(variables)), members)
        tables.append(table)
        constant += least
    return tables, constant


def log_tables(tables: Iterable[CostTable], inverse_temperature: float) -> list[Table]:
    return [
        Table(
            scope, np.where(costs == FORBIDDEN, -np.inf, -inverse_temperature * costs.astype(float))
        )
        for scope, costs in tables
    ]


@cache
def _corners(width: int) -> tuple[Bools, Bools]:
    true = np.indices((2,) * width, np.uint8).reshape(width, 1 << width).astype(bool)
    return true, ~true


def _tabulated(scope: tuple[int, ...], members: Sequence[Factor]) -> tuple[CostTable, int]:
    true, false = _corners(len(scope))
    truth = dict(zip(scope, true, strict=True))
    truth.update(zip([-variable for variable in scope], false, strict=True))

    def counts(operands: tuple[Expression, ...]) -> Array:
        return count_true(operands, truth.__getitem__)

    dtype = np.int64 if sum(max(each.costs or (0,)) for each in members) < 2**62 else object
    costs, allowed = np.zeros(1 << len(scope), dtype), np.ones(1 << len(scope), bool)
    for each in members:
        if each.costs is None:
            allowed &= counts(each.operands) > 0
        else:
            costs += np.array(each.costs, dtype)[counts(each.operands)]
    least = int(costs[allowed].min()) if allowed.any() else 0
    costs = np.where(allowed, costs - least, FORBIDDEN)
    return CostTable(scope, costs.reshape((2,) * len(scope))), least
