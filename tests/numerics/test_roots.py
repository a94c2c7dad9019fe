import numpy as np
import pytest

from kofn.numerics.roots import find_first_true, find_roots


def find_arctan_roots(true_roots):
    """Solve arctan(x − root) = 0 in [−10, 10] from x = 9, where plain Newton steps diverge."""

    def evaluate_arctan(x, active):
        distance = x - true_roots[active]
        return np.arctan(distance), 1 / (1 + distance**2)

    start, lower, upper = (np.full(len(true_roots), x) for x in (9.0, -10.0, 10.0))
    return find_roots(evaluate_arctan, start, lower, upper, tolerance=1e-9)


def test_find_roots_converges_where_newton_diverges():
    assert find_arctan_roots(np.array([0.3, -7.0])) == pytest.approx([0.3, -7], abs=1e-14)


def test_find_roots_returns_nearer_end_of_bracket_without_root():
    roots = find_arctan_roots(np.array([0.3, -7.0, 25.0, -25.0]))
    assert roots == pytest.approx([0.3, -7, 10, -10], abs=1e-14)


def test_find_roots_bisects_when_slope_is_nan():
    def evaluate_step_function(x, _):
        return np.sign(x - 0.1), x * np.nan

    start, lower, upper = np.array([[0.9], [0], [1]])
    roots = find_roots(evaluate_step_function, start, lower, upper, tolerance=1e-9)
    assert roots[0] == pytest.approx(0.1, abs=2e-15)


@pytest.mark.parametrize("guess", [None, np.array([500, 1, 17, 0, 2000, 999])])
@pytest.mark.parametrize("probe_count", [2, 3, 64])
def test_find_first_true_returns_threshold_or_upper_bound(probe_count, guess):
    thresholds = np.array([0, 1, 17, 999, 1000, 5000])
    actual = find_first_true(
        lambda n, index: n >= thresholds[index],
        np.zeros(6, int),
        np.full(6, 1000),
        probe_count=probe_count,
        guess=guess,
    )
    assert actual.tolist() == [0, 1, 17, 999, 1000, 1000]
