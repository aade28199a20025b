"""Waiting for `query` or `fit`, with a progress line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lbmsolve.cli.output import warn
from lbmsolve.cli.process import seconds_since_start
from lbmsolve.cli.progress import ProgressLine
from lbmsolve.cli.warm import finish_compiling_in_background
from lbmsolve.solve.result import Snapshot
from lbmsolve.support.loading import LOADING
from lbmsolve.support.supervisor import OutOfTimeError


@contextmanager
def waiting(phase: Callable[[], str] = lambda: "working") -> Iterator[Callable[[], None]]:
    """Gives a `watch` for the supervisor."""
    progress = ProgressLine()

    def watch() -> None:
        doing = "loading compiled code" if LOADING.running else phase()
        progress.show(Snapshot(seconds_since_start(), doing, 0, None, None))

    try:
        yield watch
    except OutOfTimeError:
        progress.erase()
        finish_compiling_in_background()
        if LOADING.running:
            warn("this run was spent compiling; 'lbmsolve warm' does that once and for all")
        raise
    finally:
        progress.erase()
