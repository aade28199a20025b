"""The MaxSAT prover: cores raise the lower bound while SAT-based search lowers the upper one."""

import time
from collections.abc import Iterator

from lbmsolve.logic.clauses import Clauses
from lbmsolve.provers.bounds import Bounds, Hints
from lbmsolve.provers.cores import CoreSearch
from lbmsolve.provers.improve import Improver
from lbmsolve.provers.messages import Send

# Cores go alone for this long, in which easy problems are proven.
_HEAD_START = 0.03


def optimise(clauses: Clauses, hints: Hints, send: Send) -> None:
    bounds = Bounds(clauses, hints, send)
    bounds.raise_lower(0)

    def improving() -> Iterator[None]:
        yield from Improver(bounds).run()

    cores, improver = CoreSearch(bounds).run(), improving()
    # Whoever is due first goes, and falls behind by the time used over its share.
    due = {cores: 0.0, improver: 2 * _HEAD_START}
    spent = last_gain = 0.0
    while not bounds.have_met:
        bounds.take_hint()
        method = min(due, key=due.__getitem__)
        began, before = time.process_time(), bounds.upper
        next(method, None)
        used = time.process_time() - began
        spent += used
        if method is improver and bounds.upper < before:
            last_gain = spent
        improver_share = 0.7 if spent < 0.5 + 2 * last_gain else 0.3
        due[method] += used / (improver_share if method is improver else 1 - improver_share)
