"""What an engine is. docs/engines.md explains how to write one."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Bools
from lbmsolve.support.errors import LbmError


class TooLargeError(LbmError):
    """An engine cannot be built for this machine, though others may be."""


class EngineError(LbmError):
    """An outside engine failed, or broke the protocol."""


class Progress(NamedTuple):
    steps: int
    # An assignment that satisfies the hard terms and beats all that this search gave before.
    improved: Bools | None = None
    # Whether the search for it started from an assignment given to `hint`.
    from_hint: bool = False
    # Who found it, if the engine had handed its work to another.
    by: str | None = None
    # Whether the search can never give anything more.
    is_over: bool = False


class Search(Protocol):
    """One thread's search. Its course depends only on its generator and the calls made."""

    def advance(self, steps: int, steps_left: float) -> Progress:
        """Take about `steps` steps, and at least one. A step visits one variable.

        `steps_left` estimates the budget that remains, these steps included. It may be infinite.
        """


@runtime_checkable
class TakesHints(Protocol):
    """A search that can start from what another has found."""

    def hint(self, values: Bools) -> None:
        """The best assignment so far. It satisfies the hard terms."""


class Engine(Protocol):
    """What all threads share. Its machine has at least one term, and they are `Simplified`."""

    def __init__(self, machine: Machine) -> None: ...

    def start(self, rng: np.random.Generator) -> Search: ...
