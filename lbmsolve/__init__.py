"""SAT and MaxSAT solving on a Logical Boltzmann Machine.

Public names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lbmsolve.support.errors import InputError as InputError
    from lbmsolve.support.errors import LbmError as LbmError

__version__ = "0.1.0"

_HOMES = {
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
