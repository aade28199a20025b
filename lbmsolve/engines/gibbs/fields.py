"""Each variable's field, cost(x = 1) - cost(x = 0), as terms that 64 chains can sum at once.

With the hidden layer minimised out, a clause adds its weight to a variable's field in the chains
where its other literals are all false. Terms name words: word v holds variable v's value in every
chain, and word n + v its negation. The indexed terms from `clause_count` on are couplings.
"""

from typing import NamedTuple

import numpy as np

from lbmsolve.logic.indexed import Indexed, Int
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.compile import inlined, kernel

# A variable's pair terms are padded with zeros to a multiple of this, to be summed in groups.
GROUP = 4
LaneType = type[np.signedinteger]
# Rounded weights are good enough when the lighter ones still have this many units.
_RESOLUTION = 16


class Fields(NamedTuple):
    """The terms of variable v lie from `starts[v]` to `starts[v + 1]`, one column a kind."""

    bias: Array
    starts: Array
    # Couplings and binary clauses, merged to one term a neighbour: counts where the word is set.
    pair_words: Array
    pair_weights: Array
    # Clauses of three: counts where both words are set.
    triple_words: Array
    triple_weights: Array
    # Longer clauses: the clause's number among them, and the word where this literal is false.
    long_entries: Array
    long_weights: Array


def per_violation(weights: Array, clause_count: int) -> Array:
    """Each weight once for each way to violate its term: a clause has one, and a coupling two."""
    return np.concatenate([weights[:clause_count], np.repeat(weights[clause_count:], 2)])


def fit_lanes(indexed: Indexed, weights: Array, clause_count: int) -> tuple[Array, LaneType]:
    """Whole weights and the narrowest lane type that no field of theirs can overflow.

    Where the true weights do not fit they are scaled down. That shapes only the proposals.
    """
    reach = _largest_field(indexed, weights, clause_count)
    lane_type: LaneType
    for lane_type in (np.int8, np.int16):
        if reach <= np.iinfo(lane_type).max:
            return weights.astype(np.int64), lane_type
    # Rounding adds at most 1 for each of a literal's clauses.
    slack = int(_largest_field(indexed, np.ones(len(weights)), clause_count))
    light = np.quantile(per_violation(weights, clause_count), 0.25)
    lane_type = np.int16
    if (np.iinfo(np.int16).max - slack) / reach * light < _RESOLUTION:
        lane_type = np.int32
    scale = min((np.iinfo(lane_type).max - slack) / reach, 1.0)
    return np.maximum(weights * scale, 1).round().astype(np.int64), lane_type


@kernel
def _largest_field(indexed: Indexed, weights: Array, clause_count: int) -> float:
    _, _, occurrences, starts = indexed
    largest = 0.0
    for code in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[code], starts[code + 1]):
            total += weights[occurrences[entry]]
        # Lists are sorted, so couplings come last. They can push a variable either way.
        entry = Int(starts[(code ^ 1) + 1]) - 1
        while entry >= starts[code ^ 1] and occurrences[entry] >= clause_count:
            total, entry = total + weights[occurrences[entry]], entry - 1
        largest = max(largest, total)
    return largest


def build_fields(
    indexed: Indexed, weights: Array, lane_type: LaneType, clause_count: int
) -> Fields:
    variable_count = len(indexed.occurrence_starts) // 2
    lengths = np.diff(indexed.starts)
    is_long: Bools = lengths > 3
    pairs = 2 * int((lengths == 2).sum())
    pairs += (GROUP - 1) * min(variable_count, pairs)
    triples, longs = 3 * int((lengths == 3).sum()), int(lengths[is_long].sum())
    wide = Fields(
        bias=np.zeros(variable_count, np.int32),
        starts=np.zeros((variable_count + 1, 3), np.uint32),
        pair_words=np.zeros(pairs, np.uint32),
        pair_weights=np.zeros(pairs, np.int32),
        triple_words=np.empty((triples, 2), np.uint32),
        triple_weights=np.empty(triples, np.int32),
        long_entries=np.empty((longs, 2), np.uint32),
        long_weights=np.empty(longs, np.int32),
    )
    long_number = np.cumsum(is_long, dtype=np.int32) - 1
    _fill(indexed, weights, clause_count, long_number, np.full(variable_count, -1), wide)
    return wide._replace(
        **{
            name: getattr(wide, name).astype(lane_type, copy=False)
            for name in ("bias", "pair_weights", "triple_weights", "long_weights")
        }
    )


@inlined
def _word_where_false(code: int, variable_count: int) -> int:
    return (code >> 1) + (1 - (code & 1)) * variable_count


@kernel
def _fill(
    indexed: Indexed,
    weights: Array,
    clause_count: int,
    long_number: Array,
    pair_of: Array,
    fields: Fields,
) -> None:
    codes, starts, occurrences, occurrence_starts = indexed
    count = len(fields.bias)
    pair = triple = long = 0
    for variable in range(count):
        first_pair = pair
        for code in range(2 * variable, 2 * variable + 2):
            for entry in range(occurrence_starts[code], occurrence_starts[code + 1]):
                clause = occurrences[entry]
                first, length = starts[clause], starts[clause + 1] - starts[clause]
                weight = weights[clause] * (2 * (code & 1) - 1)
                if length == 1:
                    fields.bias[variable] += weight
                elif length == 2:
                    other = codes[first + (codes[first] == code)]
                    if other & 1 == 0:  # False where the variable is 0: weight · (1 - x).
                        fields.bias[variable] += weight
                        weight = -weight
                    elif clause >= clause_count:
                        fields.bias[variable] -= weight
                    if pair_of[other >> 1] < first_pair:
                        pair_of[other >> 1], fields.pair_words[pair] = pair, other >> 1
                        pair += 1
                    fields.pair_weights[pair_of[other >> 1]] += weight * (
                        1 + (clause >= clause_count)
                    )
                elif length == 3:
                    one = codes[first + (codes[first] == code)]
                    two = codes[first + 2 - (codes[first + 2] == code)]
                    fields.triple_words[triple, 0] = _word_where_false(one, count)
                    fields.triple_words[triple, 1] = _word_where_false(two, count)
                    fields.triple_weights[triple] = weight
                    triple += 1
                else:
                    fields.long_entries[long, 0] = long_number[clause]
                    fields.long_entries[long, 1] = _word_where_false(code, count)
                    fields.long_weights[long] = weight
                    long += 1
        pair += -pair % GROUP
        fields.starts[variable + 1, 0] = pair
        fields.starts[variable + 1, 1] = triple
        fields.starts[variable + 1, 2] = long
