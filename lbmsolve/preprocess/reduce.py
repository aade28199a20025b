"""All the simplification there is: units, then elimination, then the units that this uncovers."""

from collections.abc import Callable
from dataclasses import dataclass

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.terms import Terms
from lbmsolve.preprocess.eliminate import Removed, eliminate
from lbmsolve.preprocess.simplify import Simplified, simplify
from lbmsolve.support.arrays import Array, Bools


@dataclass(frozen=True, eq=False)
class Reduced:
    """Its clauses are as tidy as `Simplified`'s. A model of the original is one of them too."""

    clauses: Clauses
    kept: Array
    unavoidable_cost: int
    before: Simplified
    removed: Removed
    after: Simplified

    @property
    def terms(self) -> Terms:
        return self.after.terms

    def restore(self, values: Bools) -> Bools:
        restored = self.after.restore(values)
        self.removed.repair(restored)
        return self.before.restore(restored)


Reduction = Simplified | Reduced


def reduce(before: Simplified, is_wanted: Callable[[], bool] = lambda: True) -> Reduced | None:
    """None if it refutes the hard clauses. Costs are kept, but not the number of models."""
    fewer, removed = eliminate(before.clauses, is_wanted)
    if (after := simplify(fewer)) is None:
        return None
    kept, cost = before.kept[after.kept], before.unavoidable_cost + after.unavoidable_cost
    return Reduced(after.clauses, kept, cost, before, removed, after)


def reduce_hard(clauses: Clauses) -> Reduced | None:
    """The hard clauses alone, of which any variable may then go."""
    before = simplify(clauses.select(clauses.hard))
    return reduce(before) if before else None
