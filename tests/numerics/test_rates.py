import numpy as np
import pytest

from kofn.numerics.rates import Rate
from tests.reference import oracle


@pytest.mark.parametrize(
    ("start", "end"), [(0.2, 0.2 + 3e-16), (1 - 2e-15, 1 - 1e-15), (0.5, 5e-324), (1e-300, 0.9)]
)
def test_logit_distance_has_relative_accuracy(start, end):
    expected = float(oracle.logit(end) - oracle.logit(start))
    with np.errstate(all="ignore"):
        actual = Rate.from_probability([start]).logit_distance_to(Rate.from_probability([end]))
    assert actual[0] == pytest.approx(expected, rel=1e-14, abs=0)
