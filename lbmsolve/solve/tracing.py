"""How near the engines come to a model, for the plot of a `sat` run, which has no other cost.

A search takes part by having a `violated_count`: the clauses that its best chain violates now.
"""

import math

from lbmsolve.engines.protocol import Progress, Search
from lbmsolve.solve.shared_state import Incumbent, SharedState

# (search seconds, violated clauses)
NearMiss = tuple[float, int]


class Traced:
    def __init__(self, search: Search, shared: SharedState, near_misses: list[NearMiss]) -> None:
        self._search, self._shared, self._near_misses = search, shared, near_misses
        self._fewest = math.inf

    def advance(self, steps: int, steps_left: float) -> Progress:
        progress = self._search.advance(steps, steps_left)
        if 0 < (violated := getattr(self._search, "violated_count", 0)) < self._fewest:
            self._fewest = violated
            self._near_misses.append((self._shared.search_seconds(), violated))
        return progress


def new_lows(near_misses: list[NearMiss], model: Incumbent | None) -> tuple[NearMiss, ...]:
    """Of all searches together, down to 0 if a model was found."""
    lows: list[NearMiss] = []
    for seconds, violated in sorted(near_misses + ([(model.seconds, 0)] if model else [])):
        if not lows or violated < lows[-1][1]:
            lows.append((seconds, violated))
    return tuple(lows)
