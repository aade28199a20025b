"""Clauses on their way to the compiler, with the map back to the caller's variables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.support.arrays import Array, Bools, starts_of

# In place of a code. As with codes, the low bit negates.
ALWAYS, NEVER = -2, -1
# Roles. Worlds are counted over the variables that are not hidden, and the inputs determine them.
HIDDEN, DEFINED, INPUT = range(3)


@dataclass(frozen=True, eq=False)
class Formula:
    """Each clause is sorted and repeats no variable."""

    codes: Array  # uint32
    starts: Array
    roles: Array  # uint8, by variable
    removable: Bools  # by variable: nothing depends on which value it has
    images: Array  # by variable of the caller's: the code that stands for it, ALWAYS or NEVER

    @classmethod
    def of(cls, clauses: Clauses, roles: Array, removable: Bools) -> Self:
        literals = clauses.literals.astype(np.int64)
        codes = 2 * np.abs(literals) - 2 + (literals < 0)
        same = 2 * np.arange(clauses.variable_count)
        return cls(codes, clauses.starts, roles, removable, same).substituted(same)

    @property
    def variable_count(self) -> int:
        return len(self.roles)

    @property
    def clause_count(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def is_refuted(self) -> bool:
        return not self.lengths.all()

    def refuted(self) -> Self:
        return replace(self, codes=self.codes[:0], starts=np.zeros(2, np.int64))

    def with_clauses(self, keep: Bools, codes: Array, lengths: Array) -> Self:
        """The clauses marked in `keep`, and then these."""
        kept = self.codes[np.repeat(keep, self.lengths)]
        starts = starts_of(np.concatenate([self.lengths[keep], lengths]))
        return replace(self, codes=np.concatenate([kept, codes.astype(np.uint32)]), starts=starts)

    def with_clauses_split(self, longest: int, width: int) -> Self:
        """Each clause of over `longest` literals as a tree of disjunctions of `width`."""
        is_long = self.lengths > longest
        if not is_long.any():
            return self
        rows: list[list[int]] = []
        roles = self.roles.tolist()
        for clause in np.flatnonzero(is_long):
            row = self.codes[self.starts[clause] : self.starts[clause + 1]].tolist()
            while len(row) > width:
                groups, row = [row[at : at + width] for at in range(0, len(row), width)], []
                for group in groups:
                    gate = 2 * len(roles)
                    roles.append(min(DEFINED, *(roles[code >> 1] for code in group)))
                    rows += [[*group, gate + 1], *([code ^ 1, gate] for code in group)]
                    row.append(gate)
            rows.append(row)
        split = self.with_clauses(~is_long, np.concatenate(rows), np.array([*map(len, rows)]))
        removable = np.pad(self.removable, (0, len(roles) - self.variable_count))
        return replace(split, roles=np.array(roles, np.uint8), removable=removable)

    def substituted(self, targets: Array) -> Self:
        """With each variable replaced by a code, ALWAYS or NEVER, and the rest numbered in order.

        Hidden variables that no longer occur are dropped.
        """
        count = self.variable_count
        codes = targets[self.codes >> 1] ^ (self.codes & 1)
        owners = np.repeat(np.arange(self.clause_count), self.lengths)
        keep = np.ones(self.clause_count, bool)
        keep[owners[codes == ALWAYS]] = False
        pairs = np.sort((owners << 32 | codes)[codes >= 0], kind="stable")
        keep[pairs[1:][pairs[1:] == pairs[:-1] ^ 1] >> 32] = False
        pairs = pairs[keep[pairs >> 32] & (np.diff(pairs, prepend=-1) != 0)]
        codes = pairs & 0xFFFFFFFF
        lengths = np.bincount(pairs >> 32, minlength=self.clause_count)[keep]

        mapped = targets >= 0
        roles, removable = np.zeros(count, np.uint8), np.ones(count, bool)
        for role in DEFINED, INPUT:
            roles[targets[mapped & (self.roles == role)] >> 1] = role
        removable[targets[mapped & ~self.removable] >> 1] = False
        stays = roles != HIDDEN
        stays[codes >> 1] = True
        renumbered = np.where(stays, 2 * np.cumsum(stays) - 2, ALWAYS)
        return type(self)(
            _follow(codes, renumbered).astype(np.uint32),
            starts_of(lengths),
            roles[stays],
            removable[stays],
            _follow(_follow(self.images, targets), renumbered),
        )


def _follow(codes: Array, targets: Array) -> Array:
    followed: Array = np.append(targets, ALWAYS)[codes >> 1] ^ (codes & 1)
    return followed
