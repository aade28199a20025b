"""Sizes past which a rule file is refused, and the clock that inference runs against."""

import gc
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from lbmsolve.support.errors import LbmError

MAX_GROUND_RULES = 5_000_000
MAX_INEQUALITIES = 12
MAX_WEIGHT = 1e6
# Bytes that exact inference may fill with tables.
MAX_TABLE_BYTES = 3 << 30


class OutOfTimeError(LbmError):
    def __init__(self) -> None:
        super().__init__("stopped before there was an answer; allow more time")


class TooHardError(LbmError):
    """An exact method would need more time or memory than there is."""


@dataclass(frozen=True)
class Budget:
    """Times are those of `time.monotonic`."""

    # Work ends here, with or without an answer.
    deadline: float = math.inf
    # Work is planned to end here, but goes on until there is some answer.
    goal: float = math.inf
    stop: threading.Event = field(default_factory=threading.Event)

    def left(self) -> float:
        return 0.0 if self.stop.is_set() else min(self.goal, self.deadline) - time.monotonic()

    def seconds(self, fraction: float, at_least: float) -> float:
        """A part of the time left, or a little more if the deadline allows."""
        return max(
            0.0, min(max(fraction * self.left(), at_least), self.deadline - time.monotonic())
        )

    def expired(self) -> bool:
        return self.stop.is_set() or time.monotonic() > self.deadline

    def check(self) -> None:
        if self.expired():
            raise OutOfTimeError

    def share(self, fraction: float) -> "Budget":
        return replace(self, goal=time.monotonic() + fraction * self.left())


@contextmanager
def collector_paused() -> Iterator[None]:
    """Grounding makes millions of tuples and no cycles; scanning them would double its time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
