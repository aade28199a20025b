import pytest

from bench.coverage import FAMILIES, measure
from lbmsolve.qbbn.warm import warm


@pytest.mark.parametrize("name", FAMILIES)
def test_intervals_cover_the_exact_answers(name):
    warm()
    found = measure(name, 8)
    assert found.intervals + found.proofs >= 8
    assert found.covered >= 0.85
    assert not found.proofs_broken
