import numpy as np
import pytest
from scipy.stats import binomtest

from lbmsolve.support import statistics


def test_quantiles_match_the_tables():
    assert statistics.normal_quantile() == pytest.approx(1.960, abs=1e-3)
    found = [statistics.student_quantile(freedom) for freedom in (1, 4, 15)]
    assert found == pytest.approx([12.706, 2.776, 2.131], abs=1e-3)


def test_intervals_match_the_binomial_test():
    hits = np.arange(21)
    exact = [binomtest(each, 20).proportion_ci(method="exact") for each in hits]
    assert np.allclose(np.transpose(statistics.clopper_pearson(hits, 20)), exact)
    wilson = np.array([binomtest(each, 20).proportion_ci(method="wilson") for each in hits])
    widths = np.abs(wilson - hits[:, None] / 20).max(axis=1)
    assert np.allclose(statistics.wilson_half_widths(hits / 20, 20), widths)
