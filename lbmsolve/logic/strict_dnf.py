"""Strict DNF: conjunctions of which exactly one holds if the expression does, and else none.

They are the paths of a decision tree that always tests the first literal still in the expression.
For a clause that is the paper's l1, ¬l1 ∧ l2, ...
"""

from lbmsolve.logic.expression import (
    FALSE,
    TRUE,
    Expression,
    Kind,
    assuming,
    literals_of,
    operands_of,
    size_of,
)

Conjunction = list[int]


def strict_dnf(expression: Expression, budget: int) -> list[Conjunction] | None:
    """None if that means reading and writing more than `budget` literals."""
    found: list[Conjunction] = []
    pending: list[tuple[Conjunction, Expression]] = [([], expression)]
    while pending:
        path, rest = pending.pop()
        budget -= len(path) + size_of(rest)
        if budget < 0:
            return None
        if rest == TRUE:
            found.append(sorted(path, key=abs))
        elif needed := {part for part in operands_of(Kind.AND, rest) if isinstance(part, int)}:
            if not any(-literal in needed for literal in needed):
                pending.append(([*path, *needed], assuming(rest, needed)))
        elif rest != FALSE:
            first = next(literals_of(rest))
            pending += [([*path, side], assuming(rest, {side})) for side in (-first, first)]
    return found
