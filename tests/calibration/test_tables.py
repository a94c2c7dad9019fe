"""A quick, seeded part of the table of false alarms and power for the checks of a table."""

import numpy as np

from tests.calibration import tables


def test_simulated_tables_meet_their_bounds():
    """Each bound is widened by 0.03, about two standard errors of 100 runs."""
    for row in tables.measure_table(100, np.random.default_rng(0)):
        assert row.minimum - 0.03 <= row.value <= row.maximum + 0.03, row
