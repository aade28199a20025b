"""SciPy's dual annealing on the free energy (the paper's section 4.1).

The global phase is SciPy's: it anneals a block of coordinates afresh, with the rest held at the
best point. The local phase is the `gradient` engine's descent, from points near and far.
"""

import numpy as np
from scipy.optimize import dual_annealing

from lbmsolve.engines.paper.ensemble import BOUND, Course, Ensemble, LayerEngine
from lbmsolve.engines.paper.gradient import DESCENT
from lbmsolve.support.arrays import Array
from lbmsolve.support.floats import WIDTH

_BLOCK = 32
_ITERATIONS = 2
# For each chain, the share of coordinates that are drawn afresh before the local phase.
_STRAYING = np.linspace(0, 2, WIDTH)


class DualAnnealing(LayerEngine):
    schedule = DESCENT

    def course(self, ensemble: Ensemble) -> Course:
        rng, theta = ensemble.rng, ensemble.layers.theta
        best, least = rng.standard_normal((ensemble.size, 1)), np.inf
        for length in ensemble.lengths():
            ensemble.place(best)
            yield _anneal_block(ensemble, length)
            strays = rng.random(theta.shape, np.float32) < _STRAYING
            ensemble.place(np.where(strays, rng.standard_normal(theta.shape, np.float32), theta))
            yield from ensemble.anneal(length)
            energies = ensemble.objective()
            # A little worse is good enough: the weights may have changed, and so may the valley.
            if energies.min() <= least + rng.exponential():
                best = theta[:, [energies.argmin()]].clip(-BOUND, BOUND)
            least = energies.min()


def _anneal_block(ensemble: Ensemble, length: int) -> int:
    theta, passes = ensemble.layers.theta, min(ensemble.passes_a_call, length)
    size = min(_BLOCK, ensemble.size, passes // 2)
    block = ensemble.rng.choice(ensemble.size, size, replace=False)

    def objective(point: Array) -> float:
        theta[block] = point[:, None]
        return float(ensemble.objective()[0])

    found = dual_annealing(
        objective,
        [(-BOUND, BOUND)] * size,
        maxiter=_ITERATIONS,
        maxfun=passes,
        initial_temp=10.0,
        no_local_search=True,
        rng=ensemble.rng,
    )
    objective(found.x)
    return int(found.nfev) + 1
