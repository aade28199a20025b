"""`lbmsolve warm`, and the process that finishes compiling after a run that was cut short."""

import fcntl
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from lbmsolve import __version__
from lbmsolve.cli.output import JsonFlag, print_json
from lbmsolve.cli.process import seconds_since_start
from lbmsolve.support.cache import cache_root, fingerprint
from lbmsolve.support.errors import LbmError
from lbmsolve.support.loading import LOADING

# Each has a function `warm` that compiles its package's kernels.
_WARMERS = (
    "lbmsolve.solve.warm",
    "lbmsolve.reasoning.warm",
    "lbmsolve.qbbn.warm",
    "lbmsolve.learn.layer.warm",
    "lbmsolve.learn.warm",
)
_GPU_WARMER = "lbmsolve.engines.gibbs.cuda.warm"

app = typer.Typer(add_completion=False)


def _stamp(root: Path, device: str) -> Path:
    """The file whose presence says that all is compiled, for the code as it is now."""
    package = Path(__file__).parents[1]
    modules = (path.relative_to(package.parent).with_suffix("") for path in package.rglob("*.py"))
    digest = fingerprint(*(".".join(module.parts) for module in modules))
    return root / f"warm-{__version__}-{device}-{digest}"


@app.command(epilog="Example: lbmsolve warm")
def warm(
    device: Annotated[str, typer.Option(metavar="NAME", help="cuda: the GPU's too.")] = "cpu",
    as_json: JsonFlag = False,
    background: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Compile every kernel now, so that no later run has to."""
    from lbmsolve.solve.devices import require_device
    from lbmsolve.solve.settings import Settings

    require_device(Settings(device=device).device)
    root = cache_root()
    if root is None:
        raise LbmError("no folder can hold compiled code: set NUMBA_CACHE_DIR to a writable one")
    with (root / "warm.lock").open("w") as lock:
        if background:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.nice(10)
        else:
            fcntl.flock(lock, fcntl.LOCK_EX)
        for name in (_GPU_WARMER,) * (device == "cuda") + _WARMERS:
            import_module(name).warm()
        _stamp(root, device).touch()
    if as_json:
        print_json({"cache": str(root), "seconds": round(seconds_since_start(), 3)})
    else:
        print(f"Compiled code is in {root} ({seconds_since_start():.1f} s).")


def finish_compiling_in_background(device: str = "cpu") -> None:
    """A thread that dies while compiling saves nothing, so short runs alone would never warm up."""
    root = cache_root() if LOADING.running else None
    if root is None or _stamp(root, device).exists():
        return
    import subprocess

    try:
        with (root / "warm.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        subprocess.Popen(
            [sys.executable, "-P", "-m", "lbmsolve", "warm", "--background", "--device", device],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        pass  # Another process is at it already.
