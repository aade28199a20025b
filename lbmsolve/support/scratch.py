"""Half-written files, which a process must remove if it ends without waiting for their writers."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_created: list[Path] = []
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def create_scratch(path: Path) -> BinaryIO:
    """A new file, which the caller is to rename or remove."""
    with _lock:
        _created[:] = [*filter(os.path.exists, _created), path]
        return path.open("xb")


def remove_scratch_files() -> None:
    """For the end of the process: no other thread can create one afterwards."""
    _lock.acquire()
    for path in _created:
        with suppress(OSError):
            path.unlink()
