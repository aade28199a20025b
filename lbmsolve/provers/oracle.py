"""A SAT solver loaded with a MaxSAT problem, whose calls can be spread over many turns."""

from collections import defaultdict
from collections.abc import Generator
from typing import Any

from lbmsolve.logic.clauses import Clauses
from lbmsolve.provers.messages import model_values
from lbmsolve.support.arrays import Bools

_CONFLICTS_A_TURN = 2000


class Oracle:
    """Each soft clause has a wish: a literal that implies it. A unit clause is its own."""

    def __init__(self, solver: Any, hard: Clauses, soft: Clauses) -> None:
        self.solver = solver
        self.top = self._variable_count = hard.variable_count
        for clause in hard.rows():
            solver.add_clause(clause)
        # By soft clause. None may be empty.
        self.wishes = [row[0] if len(row) == 1 else self.wish_for(row) for row in soft.rows()]
        self.stakes: dict[int, int] = defaultdict(int)
        for wish, weight in zip(self.wishes, soft.weights.tolist(), strict=True):
            self.stakes[wish] += weight

    def wish_for(self, clause: list[int]) -> int:
        self.top += 1
        self.solver.add_clause([*clause, -self.top])
        return self.top

    def attempt(self, wishes: list[int], conflicts: int) -> bool | None:
        """Whether the wishes can all hold, or None if that takes more conflicts to tell."""
        self.solver.conf_budget(conflicts)
        outcome: bool | None = self.solver.solve_limited(wishes)
        return outcome

    def decide(self, wishes: list[int]) -> Generator[None, None, bool]:
        """Whether the wishes can all hold. It yields now and then, for others to have a turn."""
        conflicts = _CONFLICTS_A_TURN
        while (outcome := self.attempt(wishes, conflicts)) is None:
            conflicts += conflicts // 16
            yield
        return outcome

    def values(self) -> Bools:
        return model_values(self.solver.get_model(), self._variable_count)

    def core(self) -> list[int]:
        return self.solver.get_core() or []
