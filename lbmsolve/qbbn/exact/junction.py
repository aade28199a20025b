"""Exact inference in an acyclic network, by the junction tree."""

from collections.abc import Collection

from lbmsolve.counting.junction import Exact
from lbmsolve.qbbn.exact.factors import tables_of
from lbmsolve.qbbn.gates import NEVER, Gates, Posterior
from lbmsolve.qbbn.simplify import ImpossibleError
from lbmsolve.support.supervisor import Budget


def solve(gates: Gates, asked: Collection[int], seconds: float, budget: Budget) -> Posterior:
    tree = Exact(tables_of(gates), seconds, budget)
    log_evidence, probabilities = tree.marginals(asked, conditional=True)
    if log_evidence == NEVER:
        raise ImpossibleError
    return Posterior(probabilities, log_evidence)
