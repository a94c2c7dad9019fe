"""A quick, seeded part of the table in headlines.py."""

import numpy as np

from tests.calibration import headlines


def test_equal_arms_have_a_winner_in_a_tenth_of_tests():
    rates = headlines.measure_winner_rates(5000, 0.1, 500, np.random.default_rng(0))
    for rate in rates:
        assert headlines.make_rate_measurement("A/A", "winners", rate, 0.05, 500).is_in_range


def test_sound_split_rarely_fails():
    assert headlines.measure_split_alarm_rate(2000, [9, 1], 1000, np.random.default_rng(0)) <= 0.004
