import pytest

from lbmsolve.reasoning.warm import warm


@pytest.fixture(scope="package", autouse=True)
def compiled_counting_kernels():
    """So that no test spends its time limit compiling."""
    warm()
