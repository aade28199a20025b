"""Noisy gradient descent on the free energy of x = sigmoid(θ) (the paper's section 3.6.2).

The free energy is concave, so every corner of the cube traps the plain gradient. Its two parts,
towards true and towards false, are therefore rescaled apart: see `run_steps`.
"""

from lbmsolve.engines.paper.ensemble import LayerEngine, Schedule
from lbmsolve.engines.paper.layers import Dynamics

DESCENT = Schedule(
    Dynamics(sampled=False, epsilon=0.5, rate=0.8, jitter=12.0),
    confidence=(7.0, 10.0),
    gain=(36.0, 110.0),
)


class Gradient(LayerEngine):
    schedule = DESCENT
