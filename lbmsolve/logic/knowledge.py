"""A knowledge base: weighted formulas over named variables, as a `.lbm` file gives them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lbmsolve.logic.clauses import Clauses, literal_truth, signed_literals
from lbmsolve.logic.encoding import encode_hard, encode_soft
from lbmsolve.logic.expression import TRUE, assuming
from lbmsolve.logic.formulas import Formula, Group, concatenated, group_formulas, group_rows
from lbmsolve.logic.problem import Cnf, Problem, Violation
from lbmsolve.logic.terms import Terms
from lbmsolve.logic.weights import weight_array
from lbmsolve.support.arrays import Bools


@dataclass(frozen=True, eq=False, kw_only=True)
class KnowledgeBase(Problem):
    """Each formula starts on a line of its own."""

    names: tuple[str, ...]
    formulas: tuple[Formula, ...]
    decimals: int = 0
    has_weights: bool = False

    @property
    def variable_count(self) -> int:
        return len(self.names)

    @cached_property
    def groups(self) -> list[Group]:
        return group_formulas(self.formulas)

    def encode(self) -> Terms:
        return Terms(self._clauses)

    @cached_property
    def _clauses(self) -> Clauses:
        parts, count = [], self.variable_count
        for group in self.groups:
            encode = encode_hard if group.hard else encode_soft
            hard, soft, local_count = encode(group.shape, group.slot_count)
            part = group.instantiate(Clauses.from_lists(hard + soft, local_count), count + 1)
            count += len(group.lines) * (local_count - group.slot_count)
            if soft:
                is_hard = np.tile(np.arange(len(hard + soft)) < len(hard), len(group.lines))
                weights = weight_array(np.repeat(group.weights, len(hard + soft)))
                part = part.weighted(weights, is_hard)
            parts.append(part)
        return concatenated(parts, count)

    def cost(self, values: Bools) -> int | None:
        truth, total = literal_truth(values), 0
        for group in self.groups:
            failing = ~group.holds(truth)
            if group.hard and failing.any():
                return None
            total += int(group.weights[failing].sum())
        return total

    def violations(self, values: Bools, assigned: Bools) -> tuple[list[Violation], int]:
        if assigned.all():
            truth = literal_truth(values)
            lines = {line for group in self.groups for line in group.lines[~group.holds(truth)]}
        else:
            known = set(signed_literals(values)[assigned].tolist())
            lines = {
                line
                for group in self.groups
                for line, expression in zip(group.lines, group.expressions(), strict=True)
                if assuming(expression, known) != TRUE
            }
        failing = [formula for formula in self.formulas if formula.line in lines]
        found = [
            Violation(line, text, None if weight is None else self.shown(weight))
            for line, text, weight, _, _ in failing
        ]
        return found, sum(formula.weight or 0 for formula in failing)


def truth_of(worlds: Bools) -> Bools:
    """A `literal_truth` table with a column for each row of `worlds`."""
    return np.ascontiguousarray(np.vstack([np.zeros(len(worlds), bool), worlds.T, ~worlds.T[::-1]]))


def satisfy_hard(groups: list[Group], worlds: Bools) -> bool:
    """Whether every world, one a row, satisfies every hard formula."""
    truth = truth_of(worlds)
    return all(group.holds(truth).all() for group in groups if group.hard)


def groups_of(problem: Problem) -> list[Group]:
    """Any problem's constraints as formulas."""
    if isinstance(problem, KnowledgeBase):
        return problem.groups
    if isinstance(problem, Cnf):
        xors = group_rows(problem.xors, problem.xor_lines, as_xors=True)
        return group_rows(problem.clauses, problem.lines) + xors
    raise TypeError(f"a {type(problem).__name__} has no formulas")
