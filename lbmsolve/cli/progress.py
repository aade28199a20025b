"""The live progress line, on a terminal only."""

import sys
from typing import TYPE_CHECKING

from lbmsolve.logic.weights import cost_text
from lbmsolve.solve.result import Snapshot

if TYPE_CHECKING:
    from rich.console import Console

_FIRST_DRAWN, _REDRAWN = 0.4, 0.1
_ERASE_LINE = "\r\x1b[2K"


class ProgressLine:
    def __init__(self) -> None:
        self._due = _FIRST_DRAWN if sys.stderr.isatty() else float("inf")
        self._console: Console | None = None
        self._shown = False

    def show(self, snapshot: Snapshot) -> None:
        if snapshot.seconds < self._due:
            return
        self._due = snapshot.seconds + _REDRAWN
        if self._console is None:
            from rich.console import Console  # Late, because quick runs never need it.

            self._console = Console(stderr=True, highlight=False)
        if self._console.is_dumb_terminal:
            return
        parts = [f"[cyan]{snapshot.seconds:.1f} s[/]", snapshot.phase]
        if snapshot.cost is not None:
            parts.append(f"best [bold green]{cost_text(snapshot.cost)}[/]")
        if snapshot.lower_bound:
            parts.append(f"bound {cost_text(snapshot.lower_bound)}")
        if snapshot.steps:
            parts.append(f"[dim]{snapshot.steps / 1e6:,.1f} M steps[/]")
        self.erase()
        self._console.print("  ".join(parts), end="", no_wrap=True, overflow="crop")
        self._shown = True

    def erase(self) -> None:
        if self._shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._shown = False
