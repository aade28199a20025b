"""SciPy's differential evolution on the free energy (the paper's section 3.6.4).

The population is the 32 chains, judged all at once by their free energy after a short descent.
Between runs of generations, the `gradient` engine's descent polishes every member, and a
population that has stopped improving is drawn afresh.
"""

import numpy as np
from scipy.optimize import Bounds, differential_evolution

from lbmsolve.engines.paper.ensemble import BOUND, Course, Ensemble, LayerEngine
from lbmsolve.engines.paper.gradient import DESCENT
from lbmsolve.support.arrays import Array

_GENERATIONS = 4
_PROGRESS = 0.1


class DifferentialEvolution(LayerEngine):
    schedule = DESCENT

    def course(self, ensemble: Ensemble) -> Course:
        ensemble.scatter()
        least = np.inf
        for length in ensemble.lengths():
            yield from ensemble.anneal(length)
            before, least = least, ensemble.objective().min()
            if least < before - _PROGRESS:
                yield _evolve(ensemble, length // 2)
            else:
                ensemble.scatter()
                least = np.inf


def _evolve(ensemble: Ensemble, length: int) -> int:
    passes = min(ensemble.passes_a_call, length)
    generations = min(_GENERATIONS, passes // 2)
    descent = np.linspace(0.5, 1, passes // (generations + 1))

    def objective(population: Array) -> Array:
        ensemble.place(population)
        ensemble.run(descent)
        return ensemble.objective()

    found = differential_evolution(
        objective,
        Bounds(np.full(ensemble.size, -BOUND), np.full(ensemble.size, BOUND)),
        strategy="rand1bin",
        maxiter=generations,
        tol=0,
        recombination=0.3,
        init=ensemble.layers.theta.T.clip(-BOUND, BOUND),
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=ensemble.rng,
    )
    ensemble.place(found.population.T)
    return (int(found.nit) + 1) * (len(descent) + 1)
