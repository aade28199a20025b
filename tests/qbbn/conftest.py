import pytest

from lbmsolve.qbbn.warm import warm


@pytest.fixture(scope="session", autouse=True)
def compiled_qbbn_kernels():
    warm()
