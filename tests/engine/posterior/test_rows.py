import numpy as np

import kofn


def test_level_tolerance_at_point_mass_is_relative_to_smaller_tail():
    distribution = kofn.Discrete([0.2, 0.9], [1, 1e-13])
    assert distribution.ppf([1 - 1e-12, 1 - 1e-15]).tolist() == [0.2, 0.9]


def test_ppf_inverts_cdf_at_every_grid_point():
    grid = kofn.Uniform().on_grid(100_001)
    assert np.array_equal(grid.ppf(grid.cdf(grid.points)), grid.points)
