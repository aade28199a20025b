"""Listing models: find one, forbid it, and ask again, until that is proven impossible."""

import numpy as np
from pysat.solvers import Cadical195

from lbmsolve.logic.clauses import Clauses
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
