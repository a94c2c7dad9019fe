"""Posteriors whose mass or variance comes from an extreme part of the prior."""

import pytest

import kofn
from tests.reference import oracle, random_cases
from tests.reference.tolerances import compute_posterior_errors, find_tolerance_failures


def assert_matches_oracle(text, k, n):
    case = random_cases.make_case(oracle.Posterior(text, k, n), 0.5)
    posterior = kofn.prior(text).update(k, n)
    assert not find_tolerance_failures(compute_posterior_errors(posterior, case))


@pytest.mark.parametrize(
    ("text", "k", "n"),
    [
        ("truncate(beta(5e9, 5e9), 0.9, 1)", 5, 10),
        ("triangular(0.13, 0.46, 1)", 5 * 10**11 - 1, 5 * 10**11),
        ("triangular(0, 0.46, 0.9)", 2, 10**12),
    ],
)
def test_posterior_is_accurate_next_to_bound_of_support(text, k, n):
    assert_matches_oracle(text, k, n)


@pytest.mark.parametrize(
    ("text", "k", "n"),
    [
        ("discrete([1.358e-08, 1.233e-05, 0.001791], [0.105, 0.2224, 0.2546])", 144, 11_040_000),
        ("logitnormal(-30, 5)", 0, 0),
        ("1e-12*beta(80, 20) + 1*truncnormal(0.2, 1e-7)", 0, 0),
    ],
)
def test_posterior_is_accurate_when_tiny_mass_dominates_variance(text, k, n):
    assert_matches_oracle(text, k, n)
