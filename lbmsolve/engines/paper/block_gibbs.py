"""Block Gibbs sampling (the paper's section 3.3.1): the whole hidden layer, then the whole visible.

Plain block sampling freezes before it is cold enough to solve anything, because the units that a
variable turns on hold it in place. So that pull is damped, and the visible layer is drawn from a
running mean of its input. The chains are a search, and not exact samples of the machine.
"""

from lbmsolve.engines.paper.ensemble import LayerEngine, Schedule
from lbmsolve.engines.paper.layers import Dynamics


class BlockGibbs(LayerEngine):
    schedule = Schedule(
        Dynamics(sampled=True, epsilon=0.7, rate=0.012, jitter=0.0),
        confidence=(7.5, 9.0),
        gain=(5.5, 24.0),
    )
    stretch = 8
