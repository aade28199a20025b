"""The free energy as SciPy's optimisers see it."""

from lbmsolve.engines.paper.ensemble import Ensemble
from lbmsolve.support.arrays import Array

# θ is kept within this, where sigmoid(θ) is all but 0 or 1.
BOUND = 5.0
# At these, a near miss adds less than a thousandth of what a true conjunction does.
_EPSILON, _CONFIDENCE = 0.5, 12.0
# A call to SciPy cannot pause, so it may visit only so many hidden units.
_UNITS_A_CALL = 2_000_000


def free_energies(ensemble: Ensemble) -> Array:
    """Each chain's, scaled so that a satisfied clause counts about minus its weight."""
    energies: Array = ensemble.free_energies(_EPSILON, _CONFIDENCE) / (_EPSILON * _CONFIDENCE)
    return energies.astype(float)


def passes_a_call(ensemble: Ensemble) -> int:
    return max(2, _UNITS_A_CALL // len(ensemble.network.indexed.codes))
