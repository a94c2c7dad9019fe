"""The saddle-point formulas, against the textbook ones in arbitrary precision."""

import math

import numpy as np
import pytest
from flint import arb, ctx

from kofn.numerics import special
from kofn.numerics.rates import Rate

ctx.prec = 256


def compute_log_choose(n, k):
    return (arb(n) + 1).lgamma() - (arb(k) + 1).lgamma() - (arb(n) - k + 1).lgamma()


def compute_log_beta(a, b):
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def make_arrays(*values):
    """Return each value as a float array of length 1."""
    return np.array(values, dtype=float)[:, None]


@pytest.mark.parametrize(
    ("k", "n", "p"),
    [
        (5, 10, 0.5),
        (0, 7, 0.3),
        (15, 16, 0.9),
        (3, 1e9, 2e-9),
        (3e11, 1e12, 0.3000004),
        (9, 10, 1e-200),
    ],
)
def test_log_binomial_matches_definition(k, n, p):
    expected = compute_log_choose(n, k) + k * arb(p).log() + (n - k) * (1 - arb(p)).log()
    actual = special.log_binomial(*make_arrays(k, n - k), Rate.from_probability([p]))
    assert actual[0] == pytest.approx(float(expected), rel=2e-11 if n > 1e9 else 1e-14)


def test_log_binomial_takes_zero_to_power_zero_as_one():
    k, m = np.array([0.0, 4, 1, 0]), np.array([4.0, 0, 3, 0])
    actual = special.log_binomial(k, m, Rate.from_probability([0, 1, 0, 1]))
    assert actual.tolist() == [0, 0, -math.inf, 0]


@pytest.mark.parametrize(
    ("k", "n", "a", "b"),
    [
        (7, 10, 1, 1),
        (0, 1e12, 0.01, 0.01),
        (4e11, 1e12, 2.5, 0.3),
        (6, 20, 3e11, 7e11),
        (0, 50, 1e-12, 2),
    ],
)
def test_log_beta_binomial_matches_definition(k, n, a, b):
    log_posterior_beta = compute_log_beta(arb(a) + k, arb(b) + (n - k))
    expected = compute_log_choose(n, k) + log_posterior_beta - compute_log_beta(arb(a), arb(b))
    actual = special.log_beta_binomial(*make_arrays(k, n - k, a, b))
    assert actual[0] == pytest.approx(float(expected), rel=1e-13, abs=1e-13)


@pytest.mark.parametrize(("a", "count"), [(0.02, 1), (3.5, 40), (1e14, 3), (2, 1e11)])
def test_log_multichoose_matches_definition(a, count):
    expected = (arb(a) + count).lgamma() - arb(a).lgamma() - (arb(count) + 1).lgamma()
    actual = special.log_multichoose(*make_arrays(a, count))
    assert actual[0] == pytest.approx(float(expected), rel=1e-13, abs=0)
