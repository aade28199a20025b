"""The weights of a file, gathered block by block: whole ones in bulk, the others one by one."""

import numpy as np

from lbmsolve.formats.numbers import Tokens
from lbmsolve.logic.weights import common_scale, parse_weight
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import InputError


class WeightColumn:
    """A `signed` column keeps magnitudes. In any other, a negative weight is an error."""

    def __init__(self, source: str, signed: bool = False) -> None:
        self._source, self._signed = source, signed
        self._whole = [np.zeros(0, np.uint64)]
        self._others: dict[int, tuple[int, int]] = {}
        self._count = 0

    def add(self, tokens: Tokens, indices: Array, absent: Bools | None = None) -> None:
        """The words at `indices` are weights, except that those marked `absent` stand for 0."""
        present = np.ones(len(indices), bool) if absent is None else ~absent
        is_other = (tokens.odd[indices] | (tokens.negative[indices] & (not self._signed))) & present
        parsed: dict[str, tuple[int, int]] = {}
        for row in np.flatnonzero(is_other).tolist():
            word = tokens.text(indices[row])
            if word not in parsed:
                try:
                    parsed[word] = parse_weight(word.removeprefix("-" * self._signed))
                except ValueError as error:
                    raise InputError(self._source, tokens.line(indices[row]), str(error)) from None
            self._others[self._count + row] = parsed[word]
        self._whole.append(tokens.magnitude[indices] * (present & ~is_other))
        self._count += len(indices)

    def scaled(self, also: tuple[int, int] = (0, 0)) -> tuple[Array, int, int]:
        """All in one unit: the weights, the parsed weight `also`, and the unit's decimal places."""
        weights = np.concatenate(self._whole)
        (scaled_also, *others), decimals = common_scale([also, *self._others.values()])
        if others or decimals:
            weights = weights.astype(object) * 10**decimals
            weights[list(self._others)] = np.array(others, object)
        return weights, scaled_also, decimals
