"""Listing models: find one, forbid it, and ask again, until that is proven impossible."""

from collections.abc import Callable

import numpy as np
from pysat.solvers import Cadical195

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.formulas import rows_by_length
from lbmsolve.logic.knowledge import truth_of
from lbmsolve.provers.messages import Model, Refuted, Send, model_values
from lbmsolve.support.arrays import Array, Bools

NAME = "cadical (PySAT)"
_MOST_HELD = 256
# A search that takes more conflicts than this may be long, so what is held goes out first.
_QUICK = 200


def list_models(clauses: Clauses, shown: Array, own_count: int, send: Send) -> None:
    """Sends matrices of models, which differ on the variables `shown`, and then `Refuted`."""
    solver = Cadical195()
    for clause in clauses.select(clauses.hard).rows():
        solver.add_clause(clause)
    held: list[Bools] = []
    room = 1
    while True:
        solver.conf_budget(_QUICK)
        found = solver.solve_limited()
        if held and not (found and len(held) < room):
            send(Model(np.array(held), NAME))
            held, room = [], min(2 * room, _MOST_HELD)
        if not (solver.solve() if found is None else found):
            send(Refuted(NAME))
            return
        held.append(model_values(solver.get_model(), own_count))
        solver.add_clause(np.where(held[-1][shown - 1], -shown, shown).tolist())


class Completer:
    """Finds the hidden values of worlds that are known to have some. Helpers follow `is_shown`."""

    def __init__(self, clauses: Clauses, is_shown: Bools) -> None:
        self._solver = Cadical195(bootstrap_with=clauses.rows())
        self._shown, self._count = np.flatnonzero(is_shown), clauses.variable_count
        self._matrices = [literals for _, literals in rows_by_length(clauses)]

    def completed(self, worlds: Bools, checkpoint: Callable[[], None]) -> Bools:
        whole = np.zeros((len(worlds), self._count), bool)
        waiting, is_sharing = np.arange(len(worlds)), True
        while len(waiting):
            shown = worlds[waiting[0], self._shown]
            assumed = np.where(shown, self._shown + 1, -self._shown - 1).tolist()
            self._solver.conf_budget(_QUICK)
            while self._solver.solve_limited(assumed) is None:
                checkpoint()
                self._solver.conf_budget(10 * _QUICK)
            found = model_values(self._solver.get_model(), self._count)
            whole[waiting[0]], waiting = found, waiting[1:]
            if is_sharing:  # The same hidden values often serve many other worlds.
                whole[waiting] = found
                whole[np.ix_(waiting, self._shown)] = worlds[np.ix_(waiting, self._shown)]
                truth, holds = truth_of(whole[waiting]), np.ones(len(waiting), bool)
                for literals in self._matrices:
                    holds &= truth[literals].any(axis=1).all(axis=0)
                waiting, is_sharing = waiting[~holds], 20 * int(holds.sum()) > len(holds)
        return whole[:, : worlds.shape[1]]
