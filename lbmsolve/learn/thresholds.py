"""Where a column of numbers is cut: at quantiles, and around the rows of a rare class."""

import math
from collections.abc import Iterator

import numpy as np

from lbmsolve.support.arrays import Array, Bools

MAX_QUANTILES = 15

# A class is rare up to this share of the rows. This many of the rarest get cuts of their own.
_RARE_SHARE, _MOST_RARE_CLASSES = 0.2, 10
# For each such class: how many ranges it may get, and how many of its rows are tried as their ends.
_MOST_RANGES, _ENDS_TRIED = 4, 48
# A range must raise the log likelihood by this much more than the best of so many would by chance.
_LEAST_EVIDENCE = 5.0


def thresholds(values: Array, targets: Array, whole: bool) -> list[float]:
    """In few digits, or with `whole` as whole numbers where they can be."""
    known = np.isfinite(values)
    values, targets = values[known], targets[known]
    distinct, counts = np.unique(values, return_counts=True)
    above = set(range(1, len(distinct)))
    if len(above) > MAX_QUANTILES:
        rows_below = np.append(0, np.cumsum(counts))
        ranks = np.arange(1, MAX_QUANTILES + 1) * len(values) // (MAX_QUANTILES + 1)
        above = set((np.searchsorted(rows_below, ranks, "right") - 1).clip(1).tolist())
        sizes = np.bincount(targets)
        rare = [k for k in np.argsort(sizes).tolist() if 1 < sizes[k] <= _RARE_SHARE * len(values)]
        for target in rare[:_MOST_RARE_CLASSES]:
            places = np.searchsorted(distinct, values[targets == target])
            above.update(_range_ends(counts, np.bincount(places, minlength=len(counts))))
        above -= {0, len(distinct)}
    return [_between(distinct[index - 1], distinct[index], whole) for index in sorted(above)]


def _range_ends(rows: Array, hits: Array) -> Iterator[int]:
    """Kulldorff's scan statistic: the ranges of values in which a class is densest.

    `rows` and `hits` count, for each distinct value in order, all rows and those of the class.
    """
    rows = rows.copy()
    for _ in range(_MOST_RANGES):
        if len(places := np.flatnonzero(hits)) == 0:
            return
        # The ends of the widest gaps between the class's rows, and an even spread of the rest.
        gaps = np.argsort(np.diff(places))[-_ENDS_TRIED // 4 :]
        spread = np.linspace(0, len(places) - 1, _ENDS_TRIED // 2).astype(int)
        ends = places[np.unique(np.concatenate([gaps, gaps + 1, spread]))]
        gains = _gains(rows, hits, ends[:, None], ends + 1)
        first, last = np.unravel_index(gains.argmax(), gains.shape)
        if gains[first, last] < _LEAST_EVIDENCE + 2 * math.log(len(places)):
            return
        start = places[_gains(rows, hits, places, ends[last] + 1).argmax()]
        stop = places[_gains(rows, hits, start, places + 1).argmax()] + 1
        yield from (int(start), int(stop))
        rows[start:stop] = hits[start:stop] = 0


def _gains(rows: Array, hits: Array, starts: Array, stops: Array) -> Array:
    """The log likelihood that each range gains from a share of its own, if that is higher."""
    rows_below, hits_below = np.append(0, np.cumsum(rows)), np.append(0, np.cumsum(hits))
    inside, found = rows_below[stops] - rows_below[starts], hits_below[stops] - hits_below[starts]
    all_rows, all_hits = rows_below[-1], hits_below[-1]
    is_denser: Bools = (inside > 0) & (found * all_rows > all_hits * inside)
    inside, found = inside * is_denser, found * is_denser
    outside = _log_likelihood(all_hits - found, all_rows - inside)
    return _log_likelihood(found, inside) + outside - _log_likelihood(all_hits, all_rows)  # type: ignore[no-any-return]


def _log_likelihood(hits: Array, rows: Array) -> Array:
    of_hits, of_misses, of_all = (n * np.log(np.maximum(n, 1)) for n in (hits, rows - hits, rows))
    return of_hits + of_misses - of_all  # type: ignore[no-any-return]


def _between(low: float, high: float, whole: bool) -> float:
    middle = low / 2 + high / 2
    if whole:
        return next((cut for cut in (math.ceil(middle), high // 1) if low < cut <= high), middle)
    candidates = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((cut for cut in candidates if low < cut <= high), float(high))
