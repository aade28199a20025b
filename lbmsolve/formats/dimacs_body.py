"""The clauses of a DIMACS file, gathered block by block. Only a 0 ends a clause."""

import numpy as np

from lbmsolve.formats.numbers import Tokens
from lbmsolve.formats.weight_column import WeightColumn
from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.problem import Cnf
from lbmsolve.logic.weights import weight_array
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import InputError
from lbmsolve.support.limits import MAX_TOKENS, MAX_VARIABLES


class Body:
    """A clause's first word is its head: `x`, or in a weighted file `h` or the weight."""

    def __init__(self, source: str, weighted: bool) -> None:
        self.source, self.weighted = source, weighted
        self.clause_count = 0
        self.open_since: int | None = None  # the line of a clause that has had no 0 yet
        self._literal_count = 0
        self._literals = [np.zeros(0, np.int32)]
        self._starts = [np.zeros(0, np.uint32)]
        self._lines = [np.zeros(0, np.uint32)]
        self._is_xor = [np.zeros(0, bool)]
        self._is_marked_hard = [np.zeros(0, bool)]
        self._weights = WeightColumn(source)

    def add(self, tokens: Tokens) -> None:
        if len(tokens) == 0:
            return
        ends = self._clause_ends(tokens)
        firsts = ends[ends < len(tokens) - 1] + 1
        if self.open_since is None:
            firsts = np.concatenate([[0], firsts])
        is_xor = tokens.are_letter(firsts, "x")
        has_head = is_xor | self.weighted
        is_literal = np.ones(len(tokens), bool)
        is_literal[ends] = is_literal[firsts[has_head]] = False
        literals = self._read_literals(tokens, is_literal)
        if self.weighted:
            self._is_marked_hard.append(tokens.are_letter(firsts, "h") | is_xor)
            self._weights.add(tokens, firsts, absent=self._is_marked_hard[-1])

        earlier_heads: Array = np.cumsum(has_head) - has_head
        earlier_ends = np.arange(len(firsts)) + (self.open_since is not None)
        starts = firsts - earlier_heads - earlier_ends + self._literal_count
        self._starts.append(starts.astype(np.uint32))
        self._literals.append(literals)
        self._lines.append(tokens.lines(firsts).astype(np.uint32))
        self._is_xor.append(is_xor)
        self._literal_count += len(literals)
        self.clause_count += len(firsts)
        if len(ends) and ends[-1] == len(tokens) - 1:
            self.open_since = None
        elif len(firsts):
            self.open_since = tokens.line(firsts[-1])
        if self._literal_count + self.clause_count > MAX_TOKENS:
            problem = f"literals and clauses together are past the limit of {MAX_TOKENS:,}"
            raise InputError(self.source, tokens.line(-1), problem)

    def _clause_ends(self, tokens: Tokens) -> Array:
        zeros = np.flatnonzero((tokens.magnitude == 0) & ~tokens.odd & ~tokens.negative)
        if not self.weighted or len(zeros) == 0:
            return zeros
        # In a run of zeros, the end of a clause and the next clause's weight 0 alternate.
        run_begins = np.where(np.diff(zeros, prepend=-2) > 1, zeros, 0)
        run_begins = np.maximum.accumulate(run_begins)
        begins_with_weight = (run_begins == 0) & (self.open_since is None)
        ends: Array = zeros[(zeros - run_begins) % 2 == begins_with_weight]
        return ends

    def _read_literals(self, tokens: Tokens, is_literal: Bools) -> Array:
        magnitude = tokens.magnitude
        wrong = (tokens.odd | (magnitude == 0) | (magnitude > MAX_VARIABLES)) & is_literal
        if wrong.any():
            index = int(wrong.argmax())
            word = tokens.text(index)[:40]
            problem = f"expected a literal, found {word!r}"
            if word.removeprefix("-").isdecimal() and word.strip("-0"):
                problem = (
                    f"variable {word.removeprefix('-')} is past the limit of {MAX_VARIABLES:,}"
                )
            elif word in ("h", "x"):
                problem += "; is the 0 missing that ends the clause before it?"
                problem += "" if self.weighted else " 'h' needs a WCNF, with no 'p cnf' line"
            raise InputError(self.source, tokens.line(index), problem)
        signs = 1 - 2 * tokens.negative.view(np.int8)
        literals: Array = np.compress(is_literal, magnitude.astype(np.int32) * signs)
        return literals

    def last_line_if_empty(self) -> int | None:
        """The line of the last clause or XOR, if that has no literals."""
        for starts, lines in zip(self._starts[::-1], self._lines[::-1], strict=True):
            if len(starts):
                return int(lines[-1]) if starts[-1] == self._literal_count else None
        return None

    def finish(self, variable_count: int, top: tuple[int, int] | None) -> Cnf:
        starts = np.concatenate([*self._starts, [self._literal_count]])
        rows = Clauses.from_flat(np.concatenate(self._literals), starts, variable_count)
        lines, is_xor = np.concatenate(self._lines), np.concatenate(self._is_xor)
        decimals = 0
        if self.weighted:
            rows, decimals = self._with_weights(rows, top)
        if not is_xor.any():
            return Cnf(rows, lines, decimals, self.weighted)
        clauses, xors = rows.select(~is_xor), rows.select(is_xor)
        return Cnf(clauses, lines[~is_xor], decimals, self.weighted, xors, lines[is_xor])

    def _with_weights(self, rows: Clauses, top: tuple[int, int] | None) -> tuple[Clauses, int]:
        weights, scaled_top, decimals = self._weights.scaled(also=top or (0, 0))
        hard = np.concatenate(self._is_marked_hard)
        if top is not None:
            hard |= weights >= scaled_top
        return rows.weighted(weight_array(weights * ~hard), hard), decimals
