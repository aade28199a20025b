"""All the simplification there is: units, then elimination, then the units that this uncovers."""

from collections.abc import Callable
from dataclasses import dataclass

from lbmsolve.logic.clauses import Clauses
from lbmsolve.preprocess.eliminate import Removed, eliminate, repair
from lbmsolve.preprocess.simplify import Simplified, simplify
from lbmsolve.support.arrays import Bools


@dataclass(frozen=True, eq=False)
class _Reduced(Simplified):
    """A model of the original is one of these clauses too."""

    before: Simplified
    removed: Removed

    def restore(self, values: Bools) -> Bools:
        restored = super().restore(values)[self.before.kept]
        repair(self.removed, restored)
        return self.before.restore(restored)


def reduce(before: Simplified, is_wanted: Callable[[], bool] = lambda: True) -> Simplified | None:
    """None if it refutes the hard clauses. Costs are kept, but not the number of models."""
    fewer, removed = eliminate(before.clauses, is_wanted)
    if (after := simplify(fewer)) is None:
        return None
    kept, cost = before.kept[after.kept], before.unavoidable_cost + after.unavoidable_cost
    return _Reduced(after.terms, kept, before.restore(after.forced), cost, before, removed)


def reduce_hard(clauses: Clauses) -> Simplified | None:
    """The hard clauses alone, of which any variable may then go."""
    before = simplify(clauses.select(clauses.hard))
    return reduce(before) if before else None
