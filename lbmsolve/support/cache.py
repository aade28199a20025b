"""Where compiled code is kept."""

import os
import re
import sys
import zlib
from functools import cache
from pathlib import Path

_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (lbmsolve[\w.]*) import (\w+)?", re.MULTILINE)


@cache
def cache_root() -> Path | None:
    """The first folder we can write to, or None. It must be the user's own: it holds code."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    bases = [os.environ.get("NUMBA_CACHE_DIR"), home, os.environ.get("TMPDIR", "/tmp")]
    for base in bases:
        if not base or base.startswith("~"):
            continue
        folder = Path(base, f"lbmsolve-{os.getuid()}").absolute()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK | os.X_OK):
                return folder
        except OSError:
            continue
    return None


@cache
def fingerprint(*modules: str) -> str:
    """A digest of these modules and all of ours that they import.

    numba watches only the file that defines a kernel, so without this a kernel would keep a
    stale copy of a helper from another file.
    """
    sources: dict[str, bytes] = {}
    pending = list(modules)
    while pending:
        name = pending.pop()
        path = _SOURCE_ROOT.joinpath(*name.split(".")).with_suffix(".py")
        if name not in sources and path.is_file():
            sources[name] = path.read_bytes()
            for package, member in _OWN_IMPORT.findall(sources[name]):
                pending += [package.decode(), f"{package.decode()}.{member.decode()}"]
    text = b"".join(sources[name] for name in sorted(sources)) + sys.prefix.encode()
    return f"{zlib.crc32(text):08x}{zlib.adler32(text):08x}"


def has_compiled_code(module: str) -> bool:
    root = cache_root()
    return root is not None and any(root.glob(f"{fingerprint(module)}/*/*.nbc"))
