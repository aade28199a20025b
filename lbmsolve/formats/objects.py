"""Problems from Python objects: lists of clauses or edges, and PySAT's formulas."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.graph import Graph
from lbmsolve.logic.problem import Cnf
from lbmsolve.logic.weights import common_scale, parse_weight, weight_array
from lbmsolve.support.arrays import starts_of
from lbmsolve.support.errors import InputError, UsageError
from lbmsolve.support.limits import MAX_VARIABLES

Weight = int | float | Decimal | str | None
_SOURCE = "<clauses>"


def cnf_from_object(formula: Any, weights: Iterable[Weight] | None = None) -> Cnf:
    """`weights` has an entry for each clause, None if it is hard. A clause's line is its number."""
    if getattr(formula, "atmosts", None) or getattr(formula, "atms", None):
        raise InputError(_SOURCE, None, "encode native cardinality constraints as clauses first")
    declared = getattr(formula, "nv", 0)
    if hasattr(formula, "wght"):
        if weights is not None:
            raise UsageError("a WCNF has its own weights")
        weights = [None] * len(formula.hard) + list(formula.wght)
        formula = [*formula.hard, *formula.soft]
    if declared > MAX_VARIABLES:
        raise InputError(_SOURCE, None, f"the variables are past the limit of {MAX_VARIABLES:,}")
    clauses = _checked_clauses(list(formula), declared)
    lines = np.arange(1, len(clauses) + 1)
    if weights is None:
        return Cnf(clauses, lines)
    listed = list(weights)
    if len(listed) != len(clauses):
        raise UsageError(f"{len(clauses)} clauses, but {len(listed)} weights")
    scaled, decimals = common_scale(_parsed_weights(listed))
    hard = np.array([weight is None for weight in listed], bool)
    return Cnf(clauses.weighted(scaled, hard), lines, decimals, has_weights=True)


def graph_from_object(edges: Any, weights: Iterable[Weight] | None = None) -> Graph:
    """Each edge is (u, v) or (u, v, weight), with vertices numbered from 1."""
    if weights is not None:
        raise UsageError("an edge's weight is its third item")
    rows = list(edges)
    ends = _edge_ends(rows)
    words = [str(row[2]) if len(row) == 3 else "1" for row in rows]
    scaled, decimals = common_scale(_parsed_weights([word.removeprefix("-") for word in words]))
    return Graph(
        vertex_count=ends.variable_count,
        ends=ends.literals.reshape(-1, 2),
        magnitudes=weight_array(scaled),
        negative=np.array([word.startswith("-") for word in words], bool),
        lines=np.arange(1, len(rows) + 1),
        decimals=decimals,
    )


def _edge_ends(rows: Sequence[Any]) -> Clauses:
    with suppress(TypeError, KeyError, InputError):
        if set(map(len, rows)) <= {2, 3}:
            ends = _checked_clauses([row[:2] for row in rows], 0)
            if (ends.literals > 0).all():
                return ends
    number, row = next(each for each in enumerate(rows, 1) if not _is_edge(each[1]))
    problem = f"an edge is (u, v) or (u, v, weight), with vertices from 1 to {MAX_VARIABLES:,}"
    raise InputError(_SOURCE, number, f"{problem}: {row!r}")


def _is_edge(row: Any) -> bool:
    try:
        return len(row) in (2, 3) and all(
            _is_literal_type(type(end)) and 0 < end <= MAX_VARIABLES for end in row[:2]
        )
    except (TypeError, KeyError):
        return False


def _is_literal_type(kind: type) -> bool:
    return kind is not bool and issubclass(kind, Integral)


def _checked_clauses(rows: Sequence[Any], variable_count: int) -> Clauses:
    try:
        starts = starts_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    except TypeError:
        raise InputError(_SOURCE, None, "each clause must be a list of literals") from None
    flat = list(chain.from_iterable(rows))
    if all(map(_is_literal_type, set(map(type, flat)))):
        literals = np.array(flat or np.zeros(0, int))
        if ((literals != 0) & (literals >= -MAX_VARIABLES) & (literals <= MAX_VARIABLES)).all():
            return Clauses.from_flat(literals, starts, variable_count)
    index, wrong = next(
        (index, literal)
        for index, literal in enumerate(flat)
        if not (_is_literal_type(type(literal)) and 0 < abs(int(literal)) <= MAX_VARIABLES)
    )
    problem = f"a literal is a whole number from 1 to {MAX_VARIABLES:,}, or its negation: {wrong!r}"
    raise InputError(_SOURCE, int(starts.searchsorted(index, "right")), problem)


def _parsed_weights(weights: Sequence[Weight]) -> list[tuple[int, int]]:
    # Through text, so that the float 0.1 means one tenth.
    words = ["0" if weight is None else str(weight) for weight in weights]
    parsed = {}
    for word in dict.fromkeys(words):
        try:
            parsed[word] = parse_weight(word)
        except ValueError as error:
            raise InputError(_SOURCE, words.index(word) + 1, str(error)) from None
    return [parsed[word] for word in words]
