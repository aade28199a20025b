import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.command import STARTED
from tests.waiting import TIMEOUT

# GPU kernels run in numba's simulator, unless NUMBA_ENABLE_CUDASIM=0 asks for a real GPU.
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
# numba's cache takes no lock, so each parallel worker has its own.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parents[1] / ".numba_cache" / worker)


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """So that no test spends its time limit compiling."""
    from lbmsolve.reasoning.warm import warm as warm_counting
    from lbmsolve.solve.warm import warm

    warm()
    warm_counting()


@pytest.fixture(autouse=True)
def no_process_left():
    """A failed test must not leave an endless search to slow the others."""
    yield
    for process in STARTED:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait(timeout=TIMEOUT)
    STARTED.clear()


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
