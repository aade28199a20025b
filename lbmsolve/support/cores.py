"""How many cores this process may keep busy.

joblib and Dask are slow to import, and neither sees a quota that is set on a parent cgroup.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_PROCESS = Path("/proc/self")
# By file system, which gives the version: the files that hold the quota and then its period.
_QUOTA_FILES = {"cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us"), "cgroup2": ("cpu.max",)}


def usable_cores() -> int:
    """The cores that it may run on, or its tightest CPU quota, rounded up, if that is less."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *_quotas(_PROCESS)])


@cache
def _quotas(process: Path) -> list[int]:
    quotas = []
    with suppress(OSError):
        for folder, names in _cgroups(process):
            # With no quota, the files are missing or say "max" or -1.
            with suppress(OSError, ValueError):
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def _cgroups(process: Path) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """The folders of the process's cgroup and of its ancestors, each with its quota's files."""
    own = {}
    for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in os.fsdecode((process / "mountinfo").read_bytes()).split("\n"):
        mount, _, rest = line.partition(" - ")
        if (kind := rest.partition(" ")[0]) in own:
            # A container often mounts only its own part of the tree. Backslashes come escaped.
            root, place = (field.replace(r"\134", "\\") for field in mount.split(" ")[3:5])
            inside = own[kind].relative_to(root) if own[kind].is_relative_to(root) else Path()
            for folder in (inside, *inside.parents):
                yield place / folder, _QUOTA_FILES[kind]
