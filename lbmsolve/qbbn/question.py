"""One call's queries and evidence, grounded and ready for inference."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from lbmsolve.qbbn.gates import Gate, Posterior, Rule, conjunction
from lbmsolve.qbbn.grounding import Grounding
from lbmsolve.qbbn.inference import Method, conflict, infer
from lbmsolve.qbbn.program import Statement
from lbmsolve.qbbn.results import ImpossibleEvidenceError
from lbmsolve.qbbn.syntax import quoted
from lbmsolve.support.errors import InputError
from lbmsolve.support.supervisor import Budget

# A query or an observation, with the source and line to blame for it.
Request = tuple[Statement, str, int | None]
_CONFLICTS_SHOWN = 20


def _never_true(request: Statement) -> str | None:
    """A `!=` that would remove every grounding, and with them the whole request."""
    for left, right in request.inequalities:
        if left == right:
            name = quoted(left) if isinstance(left, str) else None
            return f"{name} != {name}" if name else "a variable's '!=' with itself"
    return None


@dataclass
class Question:
    grounding: Grounding
    method: Method
    seed: int
    tolerance: float

    def pose(
        self, queries: Iterable[Request], observations: Iterable[Request], budget: Budget
    ) -> None:
        grounding = self.grounding
        asked: list[tuple[int, ...]] = []
        for statement, source, line in queries:
            if never := _never_true(statement):
                raise InputError(source, line, f"{never} never holds, so nothing is left to ask")
            asked += map(tuple, grounding.literals(statement, source, line))
        # Each observed literal, with where it was observed.
        self.evidence: dict[int, tuple[str, int | None]] = {}
        for request in observations:
            if never := _never_true(request[0]):
                problem = f"impossible evidence: {never} cannot hold"
                error = ImpossibleEvidenceError(*request[1:], problem)
                error.observations = (never,)
                raise error
            for literals in grounding.literals(*request):
                self.evidence |= dict.fromkeys(literals, request[1:])
        program = grounding.program
        for constraint in program.constraints.values():
            broken = grounding.literal(constraint.head)
            self.evidence[~broken] = (program.source, constraint.line)
        grounding.extend(budget)
        self.network = list(grounding.gates)
        # Each query's literals, with the proposition that is true when they all are.
        self.queries: dict[tuple[int, ...], int] = {}
        for query in dict.fromkeys(asked):
            if len(query) == 1 and query[0] >= 0:
                self.queries[query] = query[0]
            else:
                self.queries[query] = len(self.network)
                body = conjunction(query)
                self.network.append(Gate([] if body is None else [Rule(body)]))

    def name(self, literals: Iterable[int]) -> str:
        return " & ".join(map(self.grounding.name, literals))

    def is_constraint(self, node: int) -> bool:
        atoms = self.grounding.atoms
        return node < len(atoms) and atoms[node][0] in self.grounding.program.constraints

    def infer(
        self, asked: Collection[int], budget: Budget, without: int | None = None
    ) -> Posterior:
        evidence = [literal for literal in self.evidence if literal != without]
        asked = dict.fromkeys(asked).keys()
        return infer(self.network, evidence, asked, self.method, budget, self.seed, self.tolerance)

    def impossible(self, budget: Budget) -> ImpossibleEvidenceError:
        literals = conflict(self.network, list(self.evidence), budget)
        names = []
        for literal in literals[:_CONFLICTS_SHOWN]:
            source, line = self.evidence[literal]
            names.append(f"{self.name([literal])} ({f'line {line}' if line else source})")
        if len(literals) > _CONFLICTS_SHOWN:
            names.append(f"and {len(literals) - _CONFLICTS_SHOWN:,} more")
        verdict = "cannot hold" if len(literals) == 1 else "cannot hold together"
        lines = [line for literal in literals if (line := self.evidence[literal][1])]
        problem = f"impossible evidence: {', '.join(names)} {verdict}"
        error = ImpossibleEvidenceError(
            self.grounding.program.source, max(lines, default=None), problem
        )
        error.observations = tuple(map(self.grounding.name, literals))
        return error
