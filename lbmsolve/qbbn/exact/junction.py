"""Exact inference in an acyclic network, by the junction tree."""

from collections.abc import Collection

from lbmsolve.counting.junction import Exact
from lbmsolve.counting.ordering import MAX_WIDTH, is_surely_too_wide
from lbmsolve.qbbn.exact.factors import tables_of
from lbmsolve.qbbn.gates import NEVER, Gates, Posterior, variable
from lbmsolve.qbbn.simplify import ImpossibleError
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.supervisor import Budget


def solve(gates: Gates, asked: Collection[int], seconds: float, budget: Budget) -> Posterior:
    # Two premises of a rule always share a table, and this spares making the tables.
    pairs = (rule.body for gate in gates.values() for rule in gate.rules if len(rule.body) == 2)
    if is_surely_too_wide(tuple(map(variable, body)) for body in pairs):
        raise TooHardError(f"its tables would have over 2^{MAX_WIDTH} entries")
    tree = Exact(tables_of(gates), seconds, budget)
    log_evidence, probabilities = tree.marginals(asked, conditional=True)
    if log_evidence == NEVER:
        raise ImpossibleError
    return Posterior(probabilities, log_evidence)
