"""What an engine is, and the table of them."""

from importlib import import_module
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Bools
from lbmsolve.support.errors import LbmError
from lbmsolve.support.loading import LOADING

# Name to class, as `module.Class` in this package. A module is imported when it is first wanted.
ENGINES = {
    "gibbs": "gibbs.engine.Gibbs",
    "focused": "focused.engine.Focused",
    "repair": "repair.engine.Repair",
    "survey": "survey.engine.Survey",
    "block-gibbs": "paper.block_gibbs.BlockGibbs",
    "gradient": "paper.gradient.Gradient",
    "dual-annealing": "paper.dual_annealing.DualAnnealing",
    "differential-evolution": "paper.differential_evolution.DifferentialEvolution",
}
# What `gibbs` becomes on a GPU. The device chooses it, so it is not among the engines to name.
CUDA_GIBBS = "gibbs (CUDA)"
_CLASSES = ENGINES | {CUDA_GIBBS: "gibbs.cuda.engine.CudaGibbs"}


class TooLargeError(LbmError):
    """An engine cannot be built for this machine, though others may be."""


class Progress(NamedTuple):
    steps: int
    # An assignment that satisfies the hard clauses and beats all that this search gave before.
    improved: Bools | None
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
        """The best assignment so far. It satisfies the hard clauses."""


class Engine(Protocol):
    """What all threads share. Its machine has at least one clause, and they are `Simplified`."""

    def __init__(self, machine: Machine) -> None: ...

    def start(self, rng: np.random.Generator) -> Search: ...


def load_engine(name: str) -> type[Engine]:
    module, _, class_name = _CLASSES[name].rpartition(".")
    with LOADING:
        engine: type[Engine] = getattr(import_module(f"lbmsolve.engines.{module}"), class_name)
    return engine
