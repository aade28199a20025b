"""Factors as hard clauses and costs on literals, with one model for each world."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lbmsolve.counting.lowering import Lowering
from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.encoding import Encoding, encode_hard, few_subsets
from lbmsolve.logic.expression import TRUE, Expression, Gate, Kind, literals_of, substituted
from lbmsolve.logic.factors import Factor, scope_of
from lbmsolve.support.arrays import Array, Bools

# What answers call the compiler.
COMPILER = "decision diagram"
# Past this many, turning clauses into factors takes longer than it is worth.
MANY_CLAUSES = 500


class WeightedCnf(NamedTuple):
    """The clauses' variable i + 1 is `variables[i]`. The rest are helpers: functions of those."""

    clauses: Clauses
    variables: Array
    # A row for each of the clauses' variables: its cost if true, then if false. Python integers.
    costs: Array
    # What every world costs beside that.
    constant: int = 0

    @property
    def defined(self) -> Bools:
        return np.arange(self.clauses.variable_count) >= len(self.variables)

    @property
    def projection(self) -> Bools:
        """All but the helpers that have no cost, whose values nobody needs."""
        needed: Bools = ~self.defined | (self.costs != 0).any(axis=1)
        return needed

    def log_weights(self, inverse_temperature: float) -> Array:
        logs: Array = -inverse_temperature * self.costs.astype(float)
        return logs


def weighted_cnf(factors: Sequence[Factor], variables: Sequence[int] | None = None) -> WeightedCnf:
    """`variables` are by default those of the factors, in rising order. Others are left free."""
    variables = sorted(scope_of(factors)) if variables is None else variables
    number = {variable: place for place, variable in enumerate(variables, 1)}
    number |= {-variable: -place for variable, place in number.items()}
    writer, constant = _Writer(len(variables)), 0
    lowering, charged = writer.lowering, list[tuple[int, int]]()
    for each in factors:
        if each.costs is None and (clause := _as_clause(each.operands[0])):
            writer.rows.append([number[literal] for literal in clause])
            continue
        operands = tuple(substituted(operand, number.__getitem__) for operand in each.operands)
        if each.costs is None:
            root = operands[0]
            is_direct = (
                isinstance(root, Gate) and root.kind == Kind.BETWEEN and few_subsets(root, 0)
            )
            writer.require(root if is_direct and _is_flat(root) else lowering.lowered(root))
        else:
            constant += min(each.costs)
            for condition, cost in lowering.cases(each._replace(operands=operands)):
                if isinstance(literal := lowering.define(condition), int):
                    charged.append((literal, cost))
                elif literal == TRUE:
                    constant += cost
        for definition in lowering.definitions():
            writer.require(definition)
    costs = np.zeros((lowering.variable_count, 2), object)
    for literal, cost in charged:
        costs[abs(literal) - 1, int(literal < 0)] += cost
    least = costs.min(axis=1, keepdims=True)
    clauses = Clauses.from_lists(writer.rows, lowering.variable_count)
    return WeightedCnf(
        clauses, np.array(variables, int), costs - least, constant + int(least.sum())
    )


def from_clauses(clauses: Clauses, own_count: int) -> WeightedCnf:
    """Each soft clause must be a unit. Variables past `own_count` are functions of the others."""
    compact, used = clauses.compacted()
    soft, costs = compact.select(~compact.hard), np.zeros((len(used), 2), object)
    places = np.abs(soft.literals) - 1, (soft.literals > 0).astype(int)
    np.add.at(costs, places, soft.weights.astype(object))
    return WeightedCnf(compact.select(compact.hard), used[used < own_count] + 1, costs)


def _is_flat(expression: Expression) -> bool:
    return isinstance(expression, Gate) and expression.depth == 1


def _as_clause(expression: Expression) -> Sequence[int]:
    is_clause = isinstance(expression, int) or (expression.kind == Kind.OR and _is_flat(expression))
    return list(literals_of(expression)) if is_clause else ()


class _Writer:
    """Each shape of expression is encoded once."""

    def __init__(self, variable_count: int) -> None:
        self.lowering = Lowering(variable_count, chained=False)
        self.rows: list[list[int]] = []
        self._encodings: dict[Expression, Encoding] = {}

    def require(self, expression: Expression) -> None:
        slots: dict[int, int] = {}

        def slot(literal: int) -> int:
            return slots.setdefault(abs(literal), len(slots) + 1) * (1 if literal > 0 else -1)

        if (shape := substituted(expression, slot)) not in self._encodings:
            self._encodings[shape] = encode_hard(shape, len(slots))
        rows, _, count = self._encodings[shape]
        first = self.lowering.variable_count + 1
        self.lowering.variable_count += count - len(slots)
        positive = [*slots, *range(first, self.lowering.variable_count + 1)]
        actual = [0, *positive, *(-variable for variable in reversed(positive))]
        self.rows += [[actual[literal] for literal in row] for row in rows]
