import numpy as np
import pytest

from kofn import AccuracyError
from kofn.numerics.quadrature import Antiderivative, integrate
from tests.support import raises_code


def integrate_unit_interval(function):
    """Integrate one function over [0, 1], starting from a single panel."""
    owner, left, right = np.zeros(1, dtype=int), np.zeros(1), np.ones(1)
    return integrate(
        lambda _, x: function(x)[None], owner, left, right, tolerance=1e-12, noise=np.zeros(1)
    )


@pytest.mark.parametrize(
    ("function", "expected"),
    [(np.sqrt, 2 / 3), (lambda x: np.abs(x - 0.3), 0.29), (lambda x: np.exp(-500 * x), 1 / 500)],
    ids=["singular derivative", "corner", "steep decay"],
)
def test_integrate_bisects_until_converged(function, expected):
    total = integrate_unit_interval(function).compute_totals()[0, 0]
    assert total == pytest.approx(expected, rel=1e-12, abs=0)


def test_integrate_raises_on_random_integrand():
    with raises_code("accuracy-not-reached", AccuracyError):
        integrate_unit_interval(lambda x: np.random.default_rng(0).random(x.shape))


def test_antiderivative_returns_partial_integrals_and_function_values():
    x = np.linspace(0, 1, 9)
    antiderivative = Antiderivative(integrate_unit_interval(np.cos), scale=np.ones(1))
    integrals, values = antiderivative(np.zeros(9, int), x)
    assert integrals == pytest.approx(np.sin(x), abs=1e-15)
    assert values == pytest.approx(np.cos(x), abs=1e-12)
