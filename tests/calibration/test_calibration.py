"""A quick, seeded part of each calibration table. `make test-calibration` runs all of them."""

from functools import partial

import numpy as np
import pytest

import kofn
from tests.calibration import replicates, strata


def test_simulated_replicates_and_clusters_meet_their_bounds():
    """Each bound of the table is widened by three standard errors of 250 runs."""
    runs = 250
    for row in replicates.measure_by_simulation(runs, np.random.default_rng(7)):
        tolerance = 3 * np.sqrt(row.minimum * (1 - row.minimum) / runs) if row.minimum else 0.1
        assert row.minimum - tolerance <= row.value <= row.maximum + tolerance, row


def test_two_replicate_rows_of_25_have_their_exact_coverage_and_width():
    width, weak_coverage, strong_coverage = replicates.enumerate_two_rows(25)
    assert width <= 1.35
    assert 0.90 <= weak_coverage <= 0.97
    assert 0.82 <= strong_coverage <= 0.97


@pytest.mark.parametrize(
    ("simulate", "model"),
    [
        pytest.param(partial(strata.simulate_ramp, 7, 500), "fixed", id="ramp"),
        pytest.param(partial(strata.simulate_fixed_centres, 2, 500), "fixed", id="two-centres"),
        pytest.param(partial(strata.simulate_centres, 20, 40, 0.05), "sampled", id="centres"),
        pytest.param(partial(strata.simulate_questions, 50, 8), "auto", id="attempts"),
        pytest.param(partial(strata.simulate_questions, 100, 1), "auto", id="pairs"),
    ],
)
def test_stratified_intervals_cover_the_true_difference(simulate, model):
    minimum, maximum = strata.FIXED_COVERAGE if model == "fixed" else strata.SAMPLED_COVERAGE
    coverage = strata.measure_coverage(simulate, model, 1500, np.random.default_rng(0))
    assert minimum <= coverage <= maximum


@pytest.mark.parametrize(
    ("shares", "rates", "max_loss"),
    [pytest.param(*row, id=name) for name, *row in strata.generate_experiments()],
)
def test_stratified_power_is_near_that_of_cochran_mantel_haenszel(shares, rates, max_loss):
    simulate = partial(strata.simulate_experiment, shares, rates, 0.1)
    power, cmh_power = strata.measure_power(simulate, 800, np.random.default_rng(0))[0.95]
    assert cmh_power == pytest.approx(0.81, abs=0.05)
    assert power >= cmh_power - max_loss


@pytest.mark.parametrize("day_count", [3, 30])
def test_equal_arms_within_strata_have_few_false_alarms(day_count):
    rates = np.linspace(0.03, 0.17, day_count)
    simulate = partial(strata.simulate_experiment, np.ones(day_count), rates, 0)
    winners, notes = strata.measure_false_alarms(simulate, 1500, np.random.default_rng(0))
    assert winners <= 0.065
    assert notes <= 0.02


@pytest.mark.parametrize(
    "simulate",
    [
        partial(strata.simulate_experiment, [1, 1], [0.03, 0.17], 0.06),
        partial(strata.simulate_experiment, np.ones(30), np.full(30, 0.1), 0.06),
        partial(strata.simulate_questions, 20, 1),
    ],
)
def test_the_vectorised_runs_agree_with_compare(simulate):
    runs = strata.simulate_runs(simulate, 10, np.random.default_rng(0))
    probabilities = 1 - strata.compute_cdf(runs, "auto", 0)
    arm, stratum = np.indices(runs.n.shape[1:]).reshape(2, -1)
    labels = {"arm": np.array(["control", "new"])[arm], "stratum": stratum}
    for k, n, probability in zip(runs.k, runs.n, probabilities, strict=True):
        counts = kofn.Counts(k.ravel(), n.ravel(), labels=labels, within="stratum")
        table = kofn.compare(counts, certainty=0.95).table()
        assert table["prob_beats_baseline"][1] == pytest.approx(probability, abs=5e-4)
        assert (table["verdict"][1] == "pass") == (probability >= 0.95)
