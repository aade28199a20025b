"""The one fair-share scheduler: stride scheduling (Waldspurger and Weihl 1995)."""

from collections.abc import Iterable
from typing import TypeVar

Runner = TypeVar("Runner")


class Scheduler(dict[Runner, float]):
    """Each runner's virtual time. Start one above 0 to delay it, and delete one that has ended."""

    def pick(self, among: Iterable[Runner] | None = None) -> Runner:
        """Who gets the next time slice. Of those that are equally due, the first."""
        return min(self if among is None else among, key=self.__getitem__)

    def charge(self, runner: Runner, seconds: float, share: float = 1.0) -> None:
        """In the long run, each runner gets time in proportion to its share."""
        self[runner] += seconds / share
