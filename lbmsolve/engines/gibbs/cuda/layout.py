"""A sweep laid out for a GPU: stages of work that share no clause, and so can be done at once.

Variables are coloured so that no two of a clause have the same colour, and a stage updates one
colour in every chain. So the chains are the CPU's, in another order. The exception is a wide
clause, which would need as many stages as it has literals: see `sweeps._choose_witnesses`.
"""

from typing import NamedTuple

import numpy as np

from lbmsolve.engines.gibbs.fields import GROUP, Fields
from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array, positions_in_rows, starts_of
from lbmsolve.support.compile import kernel

WIDEST_COLOURED = 32
# A piece is a row: its variable, its role, and where its pairs, triples and longs begin and end.
VARIABLE, ROLE, PAIRS, TRIPLES, LONGS, PIECE = 0, 1, 2, 4, 6, 8
# A variable with many terms is summed in parts, and updated in the next stage. Its parts have the
# role 2s + 1 and its update 2s + 2, where s is the slot that holds the sum.
WHOLE = 0
# Work is counted in pair terms.
_WORK_OF_TERMS, _WORK_OF_UPDATE = np.array([1, 2, 6]), 6
_WORK_OF_PART, _MOST_WORK_UNSPLIT = 32, 96
# Those of a large GPU.
THREADS = 2**17


class Layout(NamedTuple):
    stage_starts: Array
    pieces: Array
    # The false words of the long clauses' literals, clause after clause, the wide ones first.
    members: Array
    wide_starts: Array
    # For each long term: its own place in `members`, and where its clause begins and ends.
    spans: Array


def colour_variables(indexed: Indexed, degree: Array) -> tuple[Array, Array]:
    """The variables in sweep order, and their colours in that order."""
    busiest_first = np.argsort(-degree, kind="stable")
    colours = np.full(len(degree), len(degree), np.uint32)
    _colour(indexed, busiest_first, colours, np.full(len(degree) + 1, -1))
    order = busiest_first[np.argsort(colours[busiest_first], kind="stable")]
    return order, colours[order]


@kernel
def _colour(indexed: Indexed, order: Array, colours: Array, barred_for: Array) -> None:
    codes, starts, occurrences, occurrence_starts = indexed
    for variable in order:
        for entry in range(occurrence_starts[2 * variable], occurrence_starts[2 * variable + 2]):
            begin, end = starts[occurrences[entry]], starts[occurrences[entry] + 1]
            if end - begin <= WIDEST_COLOURED:
                for place in range(begin, end):
                    barred_for[colours[codes[place] >> 1]] = variable
        colour = 0
        while barred_for[colour] == variable:
            colour += 1
        colours[variable] = colour


def work_of(fields: Fields) -> Array:
    work: Array = np.diff(fields.starts, axis=0) @ _WORK_OF_TERMS + _WORK_OF_UPDATE
    return work


def lay_out(fields: Fields, colours: Array, words: int) -> Layout:
    return Layout(*_stages(fields, colours.astype(np.int64), words), *_long_clauses(fields))


def _stages(fields: Fields, colours: Array, words: int) -> tuple[Array, Array]:
    work = work_of(fields)
    fair_share = np.bincount(colours, work)[colours] * words / THREADS
    is_split = work > np.maximum(_MOST_WORK_UNSPLIT, 2 * fair_share)
    split = np.flatnonzero(is_split)
    roles = np.full(len(work), WHOLE)
    roles[split] = 2 * positions_in_rows(starts_of(np.bincount(colours[split]))) + 1
    parts = np.where(is_split, work // _WORK_OF_PART, 1)
    variables, part = np.repeat(np.arange(len(work)), parts), positions_in_rows(starts_of(parts))
    pieces = np.zeros((len(variables) + len(split), PIECE), np.uint32)
    pieces[:, VARIABLE] = np.concatenate([variables, split])
    pieces[:, ROLE] = np.concatenate([roles[variables], roles[split] + 1])
    for kind, (column, unit) in enumerate(((PAIRS, GROUP), (TRIPLES, 1), (LONGS, 1))):
        starts = fields.starts[:, kind].astype(np.int64)
        units = np.diff(starts)[variables] // unit
        for side in (0, 1):
            offsets = units * (part + side) // parts[variables] * unit
            pieces[: len(variables), column + side] = starts[variables] + offsets
    stages = np.concatenate([2 * colours[variables], 2 * colours[split] + 1])
    sizes = np.bincount(stages)
    stage_starts = starts_of(sizes[sizes > 0]).astype(np.uint32)
    return stage_starts, pieces[np.argsort(stages, kind="stable")].ravel()


def _long_clauses(fields: Fields) -> tuple[Array, Array, Array]:
    clauses = fields.long_entries[:, 0].astype(np.int64)
    lengths = np.bincount(clauses)
    is_wide = lengths > WIDEST_COLOURED
    wide_first = np.argsort(~is_wide, kind="stable")
    ranks = np.argsort(wide_first)[clauses]
    starts = starts_of(lengths[wide_first]).astype(np.uint32)
    terms = np.argsort(ranks, kind="stable")
    spans = np.empty((len(terms), 3), np.uint32)
    spans[terms, 0], spans[:, 1], spans[:, 2] = (
        np.arange(len(terms)),
        starts[ranks],
        starts[ranks + 1],
    )
    return fields.long_entries[terms, 1], starts[: is_wide.sum() + 1], spans.ravel()
