import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import sample_size
from kofn.planning.precision import compute_expected_width
from tests.support import raises_code


def compute_flat_prior_width(n):
    """Return the expected width of the 95% interval under a flat prior, from scipy."""
    k = np.arange(n + 1)
    return np.diff(stats.beta.interval(0.95, k + 1, n - k + 1), axis=0).mean()


def test_sample_size_is_the_smallest_size_within_width_under_a_flat_prior():
    assert sample_size(width=0.1) == 235
    n = sample_size(width=0.02)
    assert compute_flat_prior_width(n) <= 0.02 < compute_flat_prior_width(n - 1)


def test_sample_size_is_zero_if_the_prior_is_narrow_enough():
    assert sample_size(width=0.5, prior="beta(100, 100)") == 0
    assert sample_size(width=0.1, prior="point(0.3)") == 0


def test_sample_size_approaches_the_normal_limit():
    # For large n the mean width tends to 2z·E√(pq/n), and E√(pq) is π/8.
    expected = (2 * 1.959963984540054 * np.pi / 8 / 1e-4) ** 2
    assert sample_size(width=1e-4) == approx(expected, abs=20)


@pytest.mark.parametrize("text", ["triangular(0, 0.2, 0.6)", "0.5*point(0.5) + 0.5*uniform"])
def test_sample_size_matches_a_direct_sum_under_other_priors(text):
    prior = kofn.prior(text)

    def sum_widths(n):
        widths = [np.ptp(prior.update(k, n).interval(0.9)) for k in range(n + 1)]
        return prior.predict(n).pmf(range(n + 1)) @ widths

    n = sample_size(width=0.2, prior=text, level=0.9)
    assert sum_widths(n) <= 0.2 < sum_widths(n - 1)


@pytest.mark.parametrize(
    ("text", "width", "expected_n"),
    [
        ("0.5*beta(200,800) + 0.5*beta(800,200)", 0.15, 7),
        ("grid(uniform, 11)", 0.0203, 311),
    ],
)
def test_sample_size_is_the_smallest_size_if_width_is_not_monotonic(text, width, expected_n):
    assert sample_size(width=width, prior=text) == expected_n
    prior = kofn.prior(text)
    widths = np.array([compute_expected_width(prior, n, 0.95) for n in range(expected_n + 10)])
    assert (widths <= width).argmax() == expected_n
    assert (widths[expected_n:] > width).any()


@pytest.mark.parametrize(
    "text", ["0.1*point(0) + 0.4*point(0.3) + 0.5*jeffreys", "grid(uniform, 201)"]
)
def test_expected_width_with_point_masses_matches_a_sum_over_all_counts(text):
    n, prior = 20_000, kofn.prior(text)
    table = kofn.estimate(kofn.Counts(np.arange(n + 1), n), prior=[prior])
    expected = np.exp(table["log_evidence"]) @ (table["upper"] - table["lower"])
    assert compute_expected_width(prior, n, 0.95) == approx(expected, rel=1e-8)


def test_expected_width_of_a_flat_histogram_matches_the_flat_prior():
    histogram = kofn.Histogram(np.linspace(0, 1, 41), np.ones(40))  # its bins are taken in blocks
    expected = compute_flat_prior_width(1500)
    assert compute_expected_width(histogram, 1500, 0.95) == approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("width", "code", "values"), [(1e-9, "size-not-found", [10**12]), (10, "out-of-range", [10])]
)
def test_sample_size_raises_on_an_unattainable_or_invalid_width(width, code, values):
    with raises_code(code, values=values):
        sample_size(width=width)
