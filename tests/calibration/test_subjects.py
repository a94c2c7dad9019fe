"""A quick, seeded part of the table in `subjects`. Each bound is about 3 standard errors wider."""

import numpy as np

from tests.calibration import subjects


def test_repeated_subjects_seldom_give_a_false_winner():
    rng, scenarios = np.random.default_rng(0), subjects.REPEATED_SUBJECTS.values()
    rates = [subjects.measure_false_winners(simulate, 8, rng) for simulate in scenarios]
    assert np.mean(rates) <= 0.13


def test_sound_data_seldom_raise():
    rng, scenarios = np.random.default_rng(0), subjects.SOUND_DATA.values()
    rates = [subjects.measure_false_alarms(simulate, 4, rng) for simulate in scenarios]
    assert np.mean(rates) <= 0.06
