import os
import sys

import pytest

# GPU kernels run in numba's simulator, unless NUMBA_ENABLE_CUDASIM=0 asks for a real GPU.
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """So that no test spends its time limit compiling."""
    from lbmsolve.solve.warm import warm

    warm()


@pytest.fixture
def gpu():
    """Whether the GPU is real."""
    pytest.importorskip("numba_cuda")
    from lbmsolve.engines.gibbs.cuda.runtime import SIMULATED

    # The simulator spins while its threads work, and so holds up each barrier for one interval.
    usual = sys.getswitchinterval()
    sys.setswitchinterval(5e-5 if SIMULATED else usual)
    yield not SIMULATED
    sys.setswitchinterval(usual)
