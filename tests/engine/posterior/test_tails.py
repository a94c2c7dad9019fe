"""Quantiles and probabilities where the absolute accuracy of the cdf is not enough."""

import numpy as np
import pytest

import kofn
from tests.reference import oracle
from tests.reference.tolerances import compute_location_error


@pytest.mark.parametrize(
    "text", ["beta(8, 4)", "beta(3e5, 7e5)", "truncnormal(0.3, 0.01)", "logitnormal(2, 1)"]
)
def test_extreme_quantiles_match_oracle(text):
    exact, distribution = oracle.Posterior(text, 0, 0), kofn.prior(text)
    for level in (1e-25, 1e-9, 1e-4, 1 - 1e-4, 1 - 1e-13):
        actual, expected = distribution.ppf(level), float(exact.quantile(level))
        assert compute_location_error(actual, expected, distribution.std()) <= 1


def test_tails_beyond_oracle_range_match_closed_form():
    levels = np.array([1e-300, 1e-120, 1e-40])
    assert kofn.Beta(3, 1).ppf(levels) == pytest.approx(levels ** (1 / 3), rel=1e-9, abs=0)
    assert kofn.Beta(0.01, 1).cdf(5e-324) == pytest.approx(5e-324**0.01, rel=1e-7, abs=0)


@pytest.mark.parametrize("concentration", [100, 1000, 10**6])
def test_median_of_two_symmetric_peaks_is_midpoint(concentration):
    a, b = 0.2 * concentration, 0.8 * concentration
    mixture = kofn.Mixture([kofn.Beta(a, b), kofn.Beta(b, a)])
    assert mixture.median() == pytest.approx(0.5, abs=1e-10)
