"""One expression or linear row as clauses, with helper variables where it would otherwise blow up.

Every helper is defined both ways, so the expression's own variables determine it.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, product
from math import comb
from typing import NamedTuple

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.expression import (
    FALSE,
    TRUE,
    Expression,
    Gate,
    Kind,
    all_of,
    any_of,
    between,
    negation,
    operands_of,
    size_of,
)
from lbmsolve.logic.parity import encode_xors
from lbmsolve.logic.strict_dnf import strict_dnf

# Helpers hinder local search, so an expression may grow this many times to do without them.
_GROWTH = 100
# Operands times the bound. Past this, counting is done in binary.
_LARGEST_UNARY_COUNTER = 200_000
_LONGEST_COPIED = 8
# A comparison nests once for each digit, so a long one is cut into pieces of this depth.
_DEEPEST_COMPARISON = 32


class Encoding(NamedTuple):
    """Variables past the expression's own are helpers."""

    hard: list[list[int]]
    # Given the hard clauses, none of these fails if the expression holds, and else exactly one.
    soft: list[list[int]]
    variable_count: int


def encode_hard(expression: Expression, variable_count: int) -> Encoding:
    encoder = _Encoder(variable_count)
    encoder.require(expression, [])
    return Encoding(encoder.clauses, [], encoder.variable_count)


def encode_soft(expression: Expression, variable_count: int) -> Encoding:
    direct = _disjoint_clauses(expression)
    if direct is None:
        return encode_with_helpers(expression, variable_count)
    return Encoding([], direct, variable_count)


def encode_with_helpers(expression: Expression, variable_count: int) -> Encoding:
    encoder = _Encoder(variable_count)
    root = encoder.literals(operands_of(Kind.OR, expression))
    return Encoding(encoder.clauses, [root], encoder.variable_count)


def encode_row(
    terms: Sequence[tuple[int, int]], bound: int, is_hard: bool, variable_count: int
) -> Encoding:
    """Σ coefficient · literal ≥ bound, by a counter, or by adders (Warners, 1998).

    The adders' size is linear in the number of bits that are set in the coefficients.
    """
    net: Counter[int] = Counter()
    for factor, literal in terms:  # a·¬x is a - a·x.
        net[abs(literal)] += factor if literal > 0 else -factor
        bound -= 0 if literal > 0 else factor
    bound -= sum(factor for factor in net.values() if factor < 0)
    factors = {v if a > 0 else -v: min(abs(a), bound) for v, a in net.items() if a}
    encoder = _Encoder(variable_count)
    if not 0 < bound <= sum(factors.values()):
        holds: Expression = TRUE if bound <= 0 else FALSE
    elif len(sizes := set(factors.values())) == 1:
        holds = between(-(-bound // sizes.pop()), len(factors), factors)
    else:
        places = range(max(sizes).bit_length())
        columns = [[each for each, a in factors.items() if a >> place & 1] for place in places]
        holds = encoder.reaches(encoder.binary_sum(columns), bound)
    hard, soft, count = (encode_hard if is_hard else encode_soft)(holds, encoder.variable_count)
    return Encoding(encoder.clauses + hard, soft, count)


def _disjoint_clauses(expression: Expression) -> list[list[int]] | None:
    size = size_of(expression)
    failures = strict_dnf(negation(expression), _GROWTH * min(size, 50) + 3 * size)
    return None if failures is None else [[-literal for literal in row] for row in failures]


class _Encoder:
    def __init__(self, variable_count: int) -> None:
        self.variable_count = variable_count
        self.clauses: list[list[int]] = []

    def require(self, expression: Expression, unless: list[int]) -> None:
        """Add clauses that make the expression hold, unless one of these literals does."""
        if not isinstance(expression, Gate):
            self.clauses.append([*unless, expression])
            return
        kind, operands = expression.kind, expression.operands
        gates = [operand for operand in operands if isinstance(operand, Gate)]
        plain = [operand for operand in operands if not isinstance(operand, Gate)]
        if kind == Kind.AND:
            if min(len(unless), len(operands)) > _LONGEST_COPIED:
                unless = [self.define(any_of(unless))]
            for operand in operands:
                self.require(operand, unless)
        elif kind == Kind.OR and len(gates) < 2:
            if gates:
                self.require(gates[0], unless + plain)
            else:
                self.clauses.append(unless + plain)
        elif kind == Kind.XOR and len(gates) == len(plain) == 1 and not unless:
            self.require(gates[0], plain)
            self.require(negation(gates[0]), [-plain[0]])
        elif kind == Kind.BETWEEN and few_subsets(expression, len(unless)):
            self._forbid_subsets(expression, unless)
        elif (direct := _disjoint_clauses(expression)) is not None:
            self.clauses += [unless + clause for clause in direct]
        else:
            self.clauses.append(unless + self.literals(operands_of(Kind.OR, expression)))

    def _forbid_subsets(self, gate: Gate, unless: list[int]) -> None:
        literals = self.literals(gate.operands)
        too_many = combinations([-literal for literal in literals], gate.high + 1)
        too_few = combinations(literals, len(literals) - gate.low + 1)
        self.clauses += [[*unless, *subset] for subset in (*too_many, *too_few)]

    def literals(self, operands: Sequence[Expression]) -> list[int]:
        return [self.define(operand) for operand in operands]

    def _new(self) -> int:
        self.variable_count += 1
        return self.variable_count

    def define(self, expression: Expression) -> int:
        """A literal that is true exactly when the expression is."""
        if not isinstance(expression, Gate):
            return expression
        kind, inputs = expression.kind, self.literals(expression.operands)
        if kind in (Kind.BETWEEN, Kind.OUTSIDE):
            within = self.define(self._within(expression.low, expression.high, inputs))
            return within if kind == Kind.BETWEEN else -within
        helper = self._new()
        if kind == Kind.XOR:
            pieces = encode_xors(Clauses.from_lists([[*inputs, -helper]]), self.variable_count)
            self.clauses += pieces.rows()
            self.variable_count = pieces.variable_count
        else:
            sign = 1 if kind == Kind.OR else -1
            self.clauses += [[sign * helper, -sign * literal] for literal in inputs]
            self.clauses.append([-sign * helper, *(sign * literal for literal in inputs)])
        return helper

    def _within(self, low: int, high: int, inputs: list[int]) -> Expression:
        count = len(inputs)
        # Count whichever of the true and the false inputs needs the shorter counter.
        reach = high + 1 if high < count else low
        mirrored_reach = count - low + 1 if low else count - high
        if mirrored_reach < reach:
            return self._within(count - high, count - low, [-literal for literal in inputs])
        if count * reach <= _LARGEST_UNARY_COUNTER:
            at_least: list[Expression] = [TRUE, *self._unary_sum(inputs, reach)]
            return all_of([at_least[low], negation(at_least[high + 1]) if high < count else TRUE])
        digits = self.binary_sum([inputs])
        return all_of([self.reaches(digits, low), negation(self.reaches(digits, high + 1))])

    def _unary_sum(self, inputs: list[int], reach: int) -> list[int]:
        """Literals for "1 or more are true", "2 or more", ... (Bailleux and Boufkhad, 2003)."""
        if len(inputs) == 1:
            return inputs
        left = self._unary_sum(inputs[: len(inputs) // 2], reach)
        right = self._unary_sum(inputs[len(inputs) // 2 :], reach)
        sums = [self._new() for _ in range(min(len(inputs), reach))]
        for i, j in product(range(len(left) + 1), range(len(right) + 1)):
            if 0 < i + j <= len(sums):
                reached = left[i - 1 : i] + right[j - 1 : j]
                self.clauses.append([*(-literal for literal in reached), sums[i + j - 1]])
            if i + j < len(sums):
                self.clauses.append([*left[i : i + 1], *right[j : j + 1], -sums[i + j]])
        return sums

    def binary_sum(self, columns: list[list[int]]) -> list[Expression]:
        """The sum's digits, lowest first, where a true literal of column i counts 2^i."""
        digits: list[Expression] = []
        carries: list[int] = []
        while carries or len(digits) < len(columns):
            inputs = columns[len(digits)] if len(digits) < len(columns) else []
            column, carries, done = inputs + carries, [], 0
            while len(added := column[done : done + 3]) > 1:
                done += len(added)
                column.append(self.define(Gate(Kind.XOR, tuple(added))))
                carries.append(carry := self._new())
                self.clauses += [[-a, -b, carry] for a, b in combinations(added, 2)]
                self.clauses += [[*rest, -carry] for rest in combinations(added, len(added) - 1)]
            digits.append(column[-1] if column else FALSE)
        return digits

    def reaches(self, digits: list[Expression], bound: int) -> Expression:
        reached: Expression = TRUE
        for place, digit in enumerate(digits):
            if isinstance(reached, Gate) and reached.depth > _DEEPEST_COMPARISON:
                reached = self.define(reached)
            reached = all_of([digit, reached]) if bound >> place & 1 else any_of([digit, reached])
        return FALSE if bound >> len(digits) else reached


def few_subsets(gate: Gate, extra_length: int) -> bool:
    count = len(gate.operands)
    sizes = (gate.high + 1, count - gate.low + 1)
    return sum(comb(count, size) * (size + extra_length) for size in sizes) <= _GROWTH * count
