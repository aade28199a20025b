"""Tables of ground atoms, indexed on demand."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from lbmsolve.support.arrays import Array

# A predicate's number, then one entity for each of its roles in sorted order. In a quantified
# statement, a variable's number may stand in place of an entity.
Atom = tuple[Any, ...]
# Positions within an atom.
Places = tuple[int, ...]

# Costs, in units of scanning one row.
_INDEXING_A_ROW = 2_000
_STARTING_A_SCAN = 30_000


class Facts:
    """A few look-ups scan the table; an index is built once scanning has cost as much."""

    def __init__(
        self, predicate: int, columns: list[list[str]], probabilities: list[float] | None = None
    ) -> None:
        self.predicate, self.columns, self.probabilities = predicate, columns, probabilities
        self._hashes: dict[int, Array] = {}
        self._indexes: dict[Places, dict[tuple[str, ...], list[int]]] = {}
        self._scans: dict[Places, int] = defaultdict(int)
        self._atoms: list[Atom] | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    def rows(self, places: Places, entities: tuple[str, ...]) -> Sequence[int]:
        """The rows that have these entities in these places."""
        index = self._indexes.get(places)
        if index is None:
            if not places:
                return range(len(self))
            self._scans[places] += 1
            if self._scans[places] * (len(self) + _STARTING_A_SCAN) < len(self) * _INDEXING_A_ROW:
                return self._scan(places, entities)
            index = self._indexes[places] = defaultdict(list)
            for row, key in enumerate(zip(*(self.columns[p - 1] for p in places), strict=True)):
                index[key].append(row)
        return index.get(entities, ())

    def atoms(self, places: Places, entities: tuple[str, ...]) -> list[Atom]:
        rows = self.rows(places, entities)
        if self._atoms is None:
            if places and places not in self._indexes:
                return [(self.predicate, *(cells[row] for cells in self.columns)) for row in rows]
            self._atoms = list(zip(repeat(self.predicate), *self.columns, strict=False))
        return list(map(self._atoms.__getitem__, rows))

    def _scan(self, places: Places, entities: tuple[str, ...]) -> list[int]:
        for place in places:
            if place not in self._hashes:
                self._hashes[place] = np.fromiter(map(hash, self.columns[place - 1]), np.int64)
        rows = np.flatnonzero(self._hashes[places[0]] == hash(entities[0]))
        for place, entity in zip(places[1:], entities[1:], strict=True):
            rows = rows[self._hashes[place][rows] == hash(entity)]
        return [
            row
            for row in rows.tolist()
            if tuple(self.columns[place - 1][row] for place in places) == entities
        ]
