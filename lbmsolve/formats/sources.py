"""From whatever a caller hands over to a problem."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from lbmsolve.formats.dimacs import read_dimacs
from lbmsolve.formats.lines import Checkpoint
from lbmsolve.formats.objects import Weight, cnf_from_object
from lbmsolve.logic.problem import Problem
from lbmsolve.support.errors import UsageError
from lbmsolve.support.files import FilePath, display_name, kind_suffix

FORMATS = ("cnf", "wcnf")

# PySAT's formulas have no types of their own, so they are the Any.
Source = FilePath | Problem | Iterable[Iterable[int]] | Any


def source_name(source: Source) -> str:
    return display_name(source) if isinstance(source, str | os.PathLike) else "<clauses>"


def load_problem(
    source: Source,
    *,
    format: str | None = None,
    relaxed: bool = False,
    weights: Iterable[Weight] | None = None,
    warn: Callable[[str], None] = lambda _: None,
    checkpoint: Checkpoint | None = None,
) -> Problem:
    """Read a file (`-` is stdin), a list of clauses or a PySAT formula."""
    if format not in (None, *FORMATS):
        raise UsageError(f"the format must be one of {', '.join(FORMATS)}")
    if not isinstance(source, Problem | str | os.PathLike):
        return cnf_from_object(source, weights)
    if weights is not None:
        raise UsageError("weights go only with a list of clauses")
    if isinstance(source, Problem):
        return source
    return read_dimacs(
        source,
        kind=format or kind_suffix(source),
        insist=format is not None,
        relaxed=relaxed,
        warn=warn,
        checkpoint=checkpoint,
    )
