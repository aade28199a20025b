"""The kernels of the paper's engines, against the machine in double precision."""

import numpy as np
import pytest

from lbmsolve import Machine
from lbmsolve.engines.paper.gradient import Gradient
from lbmsolve.engines.paper.layers import Dynamics, pull_literals
from lbmsolve.generate.random_sat import random_ksat

EPSILON, CONFIDENCE = 0.5, 3.0


@pytest.fixture
def scattered():
    clauses = random_ksat(12, 20, 2, seed=1) + random_ksat(12, 20, 5, seed=2)
    machine = Machine(clauses)
    ensemble = Gradient(machine).start(np.random.default_rng(0))
    ensemble.scatter()
    x = 1 / (1 + np.exp(-ensemble.layers.theta.T.astype(float)))
    return machine, ensemble, x, float(ensemble.network.weights[0])


def pulls(ensemble, sampled, random=0):
    ensemble.layers.pull[:] = 0
    dynamics = Dynamics(sampled, EPSILON, 1.0, 0.0)
    pull_literals(ensemble.network, ensemble.layers, dynamics, CONFIDENCE, np.uint64(random))
    return ensemble.layers.pull[::2] - ensemble.layers.pull[1::2]


def test_free_energy_is_the_machines(scattered):
    machine, ensemble, x, weight = scattered
    expected = [weight * machine.free_energy(row, CONFIDENCE) for row in x]
    assert ensemble.free_energies(EPSILON, CONFIDENCE) == pytest.approx(expected, rel=1e-4)


def test_the_pulls_are_the_gradient_of_the_free_energy(scattered):
    machine, ensemble, x, weight = scattered
    slopes = [
        (
            machine.free_energy(x[5] + step, CONFIDENCE)
            - machine.free_energy(x[5] - step, CONFIDENCE)
        )
        / 2e-6
        for step in 1e-6 * np.eye(12)
    ]
    assert -CONFIDENCE * pulls(ensemble, False)[:, 5] / weight == pytest.approx(slopes, abs=1e-3)


def test_sampled_hidden_units_have_the_right_means(scattered):
    _, ensemble, _, weight = scattered
    draws = [pulls(ensemble, True, random) for random in range(4000)]
    assert np.abs(np.mean(draws, axis=0) - pulls(ensemble, False)).max() < 0.2 * weight
