import pytest

from lbmsolve.solve.warm import warm


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """So that no test spends its time limit compiling."""
    warm()
