"""SAT and MaxSAT solving on a Logical Boltzmann Machine.

Public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lbmsolve.formats.sources import load_problem as load_problem
    from lbmsolve.rbm.machine import Machine as Machine
    from lbmsolve.solve.api import maxcut as maxcut
    from lbmsolve.solve.api import maxsat as maxsat
    from lbmsolve.solve.api import sat as sat
    from lbmsolve.solve.check import Verdict as Verdict
    from lbmsolve.solve.check import check as check
    from lbmsolve.solve.result import Listener as Listener
    from lbmsolve.solve.result import Result as Result
    from lbmsolve.solve.result import Status as Status
    from lbmsolve.solve.settings import Settings as Settings
    from lbmsolve.support.errors import InputError as InputError
    from lbmsolve.support.errors import LbmError as LbmError
    from lbmsolve.support.errors import UsageError as UsageError

__version__ = "0.1.0"

_HOMES = {
    "sat": "solve.api",
    "maxcut": "solve.api",
    "maxsat": "solve.api",
    "check": "solve.check",
    "Verdict": "solve.check",
    "Listener": "solve.result",
    "Result": "solve.result",
    "Status": "solve.result",
    "Settings": "solve.settings",
    "load_problem": "formats.sources",
    "Machine": "rbm.machine",
    "UsageError": "support.errors",
    "InputError": "support.errors",
    "LbmError": "support.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'lbmsolve' has no attribute {name!r}")
    return getattr(import_module(f"lbmsolve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
