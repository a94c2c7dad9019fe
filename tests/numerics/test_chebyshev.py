import numpy as np
import pytest

from kofn.numerics.chebyshev import ChebyshevSurface, compress_weighted_values, make_lobatto_nodes

GRID_U, GRID_V = np.meshgrid(make_lobatto_nodes(16), make_lobatto_nodes(16), indexing="ij")


def test_surface_interpolates_smooth_function():
    u, v = np.random.default_rng(1).uniform(-1, 1, (2, 50))
    surface = ChebyshevSurface(np.array([np.exp(GRID_U) * np.sin(GRID_V)]), negligible=1e-15)
    assert surface(u, v)[0] == pytest.approx(np.exp(u) * np.sin(v), abs=1e-13)
    assert max(surface.errors) < 1e-13


def test_surface_reports_error_only_along_axis_with_corner():
    u_error, v_error = ChebyshevSurface(np.abs(GRID_U - 0.1)[None], negligible=1e-15).errors
    assert u_error > 1e-3
    assert v_error < 1e-13


def test_compress_weighted_values_preserves_sum():
    values = np.random.default_rng(2).lognormal(8, 4, 20_000)
    nodes, weights = compress_weighted_values(values, np.ones(len(values)))
    assert len(nodes) < 400
    assert weights @ np.log1p(nodes) == pytest.approx(np.log1p(values).sum(), rel=1e-13, abs=0)
