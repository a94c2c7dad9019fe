"""The weights of a grid approximation."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import Beta, Uniform
from tests.support import raises_code


def test_point_of_infinite_density_takes_the_mean_density_of_its_cell():
    weights = Beta(0.5, 0.5).on_grid(3).weights
    mean_density = 2 / math.pi * math.asin(0.5) / 0.25  # over the quarter beside each end
    assert weights[0] / weights[1] == approx(mean_density / (2 / math.pi))


def test_grid_keeps_point_masses():
    assert kofn.prior("0.5*point(0.5) + 0.5*uniform").on_grid(5).weights == approx(
        [0.1, 0.1, 0.6, 0.1, 0.1]
    )


def test_uneven_points_are_weighted_by_their_spacing():
    assert Uniform().on_grid(np.geomspace(1e-4, 1, 2000)).mean() == approx(0.5, abs=3e-3)


def test_even_grid_of_a_flat_density_has_no_unique_mode():
    assert math.isnan(Uniform().on_grid(1000).mode())


def test_point_within_rounding_of_the_support_has_weight():
    grid = Uniform(0.3, 0.8).on_grid(np.arange(0.3, 0.85, 0.1))
    assert grid.weights == approx([1 / 6] * 6)


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: Uniform().on_grid(10**9), "out-of-range", {"values": [10**9]}),
        (lambda: Uniform(0.1, 0.2).on_grid(3), "no-prior-mass", {}),
    ],
)
def test_invalid_grid_raises(call, code, expected):
    with raises_code(code, **expected):
        call()
