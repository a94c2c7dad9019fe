"""Charts of likelihoods."""

import pytest
from scipy import stats

import kofn
from tests.reports.axes import (
    get_line_data,
    get_x_ranges,
)


def test_likelihood_chart_marks_its_maximum_and_interval():
    ax = kofn.Likelihood(7, 10).plot()
    x, y = ax.lines[0].get_xydata().T
    assert y == pytest.approx(stats.binom.pmf(7, 10, x))
    assert x[y.argmax()] == get_line_data(ax, "MLE 0.7")[0][0] == 0.7
    assert get_x_ranges(ax, "95% interval")[0] == pytest.approx([0.393461, 0.915441], abs=1e-6)
