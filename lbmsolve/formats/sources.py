"""From whatever a caller hands over to a problem."""

import os
import re
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

from lbmsolve.formats.dimacs import read_dimacs
from lbmsolve.formats.edges import begins_like_edges, read_edges
from lbmsolve.formats.lines import Checkpoint, held_blocks, plain, plain_blocks, written_blocks
from lbmsolve.formats.objects import Weight, cnf_from_object, graph_from_object
from lbmsolve.logic.problem import Cnf, Problem
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.files import FilePath, display_name, kind_suffix

FORMATS = ("cnf", "wcnf", "edges", "lbm")
_DIMACS_HEADER = re.compile(r"^[ \t]*p[ \t,]+\w+[ \t,]+\d", re.MULTILINE)
_NUMBERS_LINE = re.compile(r"^[ \t]*[hex]?[-\d. \t,;]*\d[ \t,;]*$", re.MULTILINE)
_FORMULA_LINE = re.compile(
    r"^(?!c\s+[^-&|^<\s])[^#%\n]*(?:[~&|^¬∧∨⊕→↔]|->|\( *\d+ *,)|^[ \t]*[\d.]+[ \t]*:", re.MULTILINE
)

# PySAT's formulas have no types of their own, so they are the Any.
Source = FilePath | Problem | Iterable[Iterable[int]] | Any


def source_name(source: Source) -> str:
    return display_name(source) if isinstance(source, str | os.PathLike) else "<clauses>"


def load_problem(
    source: Source,
    *,
    format: str | None = None,
    relaxed: bool = False,
    usual_format: str = "wcnf",
    edgeless: bool = False,
    weights: Iterable[Weight] | None = None,
    warn: Callable[[str], None] = lambda _: None,
    checkpoint: Checkpoint | None = None,
    names: bool = False,
) -> Problem:
    """Read a file (`-` is stdin), a list or dict of clauses, or a PySAT formula.

    A file is in `usual_format` if neither `format`, its suffix nor its header says otherwise.
    With `edgeless`, a lone `5 0` is a graph of five vertices, and not an empty clause of weight 5.
    With `names`, answers call a CNF's variables as its comments do.
    """
    if format not in (None, *FORMATS):
        raise UsageError(f"the format must be one of {', '.join(FORMATS)}")
    if weights is not None and isinstance(source, Problem | str | os.PathLike):
        raise UsageError("weights go only with a list of clauses")
    if isinstance(source, str | os.PathLike):
        problem = read_problem(source, format, relaxed, usual_format, warn, checkpoint, edgeless)
        if relaxed and problem.names is not None:
            raise UsageError("--relaxed is for a file with a header, and .lbm has none")
        return _named(source, problem) if names else problem
    if relaxed or names:
        raise UsageError(f"{'relaxed' if relaxed else 'names'} goes only with a file")
    if format is not None and (format != "edges" or isinstance(source, Problem)):
        raise UsageError("format goes only with a file, or as 'edges' with a list of edges")
    if isinstance(source, Problem):
        return source
    reader = graph_from_object if (format or usual_format) == "edges" else cnf_from_object
    return reader(source, weights)


def _named(source: FilePath, problem: Problem) -> Problem:
    if problem.names is not None:
        return problem
    if not (isinstance(problem, Cnf) and problem.comment_names):
        raise InputError(source_name(source), None, "no comment such as 'c 1 NAME' gives a name")
    return problem.named()


def read_problem(
    source: FilePath,
    format: str | None,
    relaxed: bool,
    usual_format: str,
    warn: Callable[[str], None],
    checkpoint: Checkpoint | None,
    edgeless: bool = False,
) -> Problem:
    """`load_problem` for a file, passing over options that its kind has no use for."""
    kind = format or kind_suffix(source)
    if kind == "qbbn":
        raise InputError(source_name(source), 1, "this is a .qbbn rule file; use query")
    blocks = written_blocks(source, checkpoint)
    opening = list(islice(blocks, 1))
    if is_guess := kind not in FORMATS:
        kind = _guess_kind(plain(opening[0][1]) if opening else "", usual_format, edgeless)
    name, written = source_name(source), chain(opening, blocks)
    if kind == "lbm":
        from lbmsolve.formats.lbm import read_lbm  # Late, because it imports lark.

        return read_lbm(name, held_blocks(name, written), checkpoint)
    if kind == "edges":
        return read_edges(name, plain_blocks(written), relaxed, warn)
    insist = format is not None
    return read_dimacs(name, written, relaxed, warn, kind=kind, insist=insist, is_guess=is_guess)


def _guess_kind(opening: str, usual_format: str, edgeless: bool) -> str:
    if begins_like_edges(opening, edgeless):
        return "edges"
    if _DIMACS_HEADER.search(opening) or _NUMBERS_LINE.search(opening):
        return "wcnf" if usual_format == "lbm" else usual_format
    return "lbm" if _FORMULA_LINE.search(opening) else usual_format
