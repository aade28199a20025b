"""Opening a model that `torch.save` stored whole, with the circuits that its layer had cached.

Release 0.1.0 cached them in classes that are gone. Each loads as an empty object.
"""

import sys
from types import ModuleType
from typing import Self

from lbmsolve.learn.layer import search

_GONE = {
    "circuit": ["Circuit"],
    "passes": ["Prices", "Wiring"],
    "posterior": ["Exact", "Propagated", "_Alike"],
}


class _Discarded:
    def __new__(cls, *_: object) -> Self:
        return super().__new__(cls)


def register() -> None:
    vars(search)["Search"] = _Discarded
    for name, classes in _GONE.items():
        module = ModuleType(f"{__package__}.{name}")
        vars(module).update(dict.fromkeys(classes, _Discarded))
        sys.modules[module.__name__] = module
