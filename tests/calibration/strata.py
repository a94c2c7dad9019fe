"""Coverage, power and false alarms for two arms that are compared within strata.

A simulator takes a generator and returns (rates, n, true difference). The arrays have the shape
(2, strata), with the baseline first. All runs of a row are analysed at once, by the library's own
estimator and a quadrature that test_calibration.py checks against `kofn.compare`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.special import expit

from kofn.inference.comparisons.strata import Cells, estimate_stratified_differences
from kofn.inference.comparisons.strata_checks import HETEROGENEITY_P_VALUE
from tests.calibration.measurement import Measurement

FIXED_COVERAGE = 0.935, 0.97
SAMPLED_COVERAGE = 0.935, 0.985
MIN_COVERAGE_ONLY = 0.93, 1
USERS_PER_ARM = 11_619  # 80% power for a lift of 10% on a rate of 10%, at a certainty of 95%
HERMITE_NODES, HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
LEGENDRE_NODES, LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(32)


class Scenario(NamedTuple):
    """One row of the coverage table. A `coverage_range` from 0 marks a known shortfall."""

    name: str
    simulate: Callable
    model: str
    coverage_range: tuple[float, float]


class Runs(NamedTuple):
    """Simulated counts, of shape (runs, 2, strata), and each run's true difference."""

    k: np.ndarray
    n: np.ndarray
    true_difference: np.ndarray


def compute_logit_normal_mean(mean_logit, sd):
    return np.average(expit(mean_logit + sd * HERMITE_NODES), weights=HERMITE_WEIGHTS)


def simulate_ramp(day_count, daily_trials, rng):
    """Simulate a treatment share that rises from 5% to 50% as the rate rises from 8% to 14%."""
    baseline_rates = np.linspace(0.08, 0.14, day_count) + rng.normal(0, 0.01, day_count)
    treatment_n = rng.binomial(daily_trials, np.linspace(0.05, 0.5, day_count))
    rates = np.array([baseline_rates, baseline_rates + 0.01])
    return rates, np.array([daily_trials - treatment_n, treatment_n]), 0.01


def simulate_centres(centre_count, typical_n, difference_sd, rng):
    """Simulate centres of unequal sizes and rates. The truth is the population's difference."""
    baseline_rates = rng.uniform(0.2, 0.6, centre_count)
    treatment_rates = baseline_rates + 0.08 + rng.normal(0, difference_sd, centre_count)
    rates = np.array([baseline_rates, treatment_rates]).clip(0, 1)
    return rates, rng.integers(typical_n // 2, 2 * typical_n, (2, centre_count)), 0.08


def simulate_fixed_centres(centre_count, typical_n, rng):
    """Simulate centres whose differences vary. The truth is their own weighted mean."""
    rates, n, _ = simulate_centres(centre_count, typical_n, 0.05, rng)
    return rates, n, np.average(rates[1] - rates[0], weights=1 / (1 / n).sum(axis=0))


def simulate_experiment(shares, baseline_rates, lift, rng):
    """Simulate an A/B test whose strata have these `shares` of the users, and one `lift`."""
    shares, rates = np.divide(shares, np.sum(shares)), np.outer([1, 1 + lift], baseline_rates)
    n = rng.multinomial(USERS_PER_ARM, shares, 2)
    return rates, n, shares @ (rates[1] - rates[0])


def simulate_questions(question_count, attempt_count, rng):
    """Simulate questions that differ widely in difficulty, and somewhat in the better model."""
    logits = rng.normal(0.8, 2, question_count)
    rates = expit([logits, logits + 0.3 + rng.normal(0, 0.7, question_count)])
    treatment_mean = compute_logit_normal_mean(1.1, np.hypot(2, 0.7))
    true_difference = treatment_mean - compute_logit_normal_mean(0.8, 2)
    return rates, np.full((2, question_count), attempt_count), true_difference


def simulate_runs(simulate, run_count, rng):
    rates, n, truth = map(np.array, zip(*(simulate(rng) for _ in range(run_count)), strict=True))
    return Runs(rng.binomial(n, rates), n, truth)


def estimate_runs(runs, model):
    """Return the differences with each run as an arm, which has its own strata. Arm 0 is unused."""
    run, side, stratum = np.indices(runs.n.shape).reshape(3, -1)
    k, n = 1.0 * runs.k.ravel(), 1.0 * runs.n.ravel()
    stratum_index = run * runs.n.shape[2] + stratum
    cells = Cells(len(runs.n) + 1, side * (run + 1), stratum_index, k, n, np.ones(len(n)))
    return estimate_stratified_differences(cells.take(n > 0), 0, model)


def compute_cdf(runs, model, points):
    """Return each run's probability, under flat priors, of a difference below its point."""
    arm, baseline = (
        (1 + sample.k[1:, None], 1 + (sample.n - sample.k)[1:, None])
        for sample in estimate_runs(runs, model).to_independent_samples()
    )
    baseline_rates = special.betaincinv(*baseline, (LEGENDRE_NODES + 1) / 2)
    limits = (baseline_rates + np.reshape(points, (-1, 1))).clip(0, 1)
    return special.betainc(*arm, limits) @ LEGENDRE_WEIGHTS / 2


def compute_cmh_z_scores(runs):
    """Return the signed root of each run's Cochran-Mantel-Haenszel statistic."""
    k, n = runs.k.sum(axis=1), runs.n.sum(axis=1)
    excess = runs.k[:, 1] - runs.n[:, 1] * k / n
    variance = runs.n.prod(axis=1, dtype=float) * k * (n - k) / (n**2 * (n - 1))
    return excess.sum(axis=1) / np.sqrt(variance.sum(axis=1))


def measure_coverage(simulate, model, run_count, rng):
    """Return the fraction of runs whose true difference is within the 95% interval."""
    runs = simulate_runs(simulate, run_count, rng)
    return float(np.mean(abs(compute_cdf(runs, model, runs.true_difference) - 0.5) <= 0.475))


def measure_power(simulate, run_count, rng):
    """Return how often the treatment passes in kofn by default, and in the one-sided CMH test.

    The result has an entry of (kofn, CMH) for the certainties 0.95 and 0.975.
    """
    runs = simulate_runs(simulate, run_count, rng)
    probabilities = 1 - compute_cdf(runs, "auto", 0), special.ndtr(compute_cmh_z_scores(runs))
    return {level: np.mean(np.array(probabilities) >= level, axis=1) for level in (0.95, 0.975)}


def measure_false_alarms(simulate, run_count, rng):
    """Return how often equal arms have a winner either way at 97.5%, and heterogeneous strata."""
    runs = simulate_runs(simulate, run_count, rng)
    has_winner = abs(compute_cdf(runs, "auto", 0) - 0.5) >= 0.475
    is_heterogeneous = estimate_runs(runs, "fixed").homogeneity_p_value[1:] < HETEROGENEITY_P_VALUE
    return float(has_winner.mean()), float(is_heterogeneous.mean())


def generate_experiments():
    """Yield (name, shares of the users, baseline rates, permitted loss of power at 95%)."""
    yield "new and returning users", [1, 1], [0.03, 0.17], 0.02
    yield "3 platforms", [5, 3, 2], [0.08, 0.11, 0.135], 0.02
    for count in (7, 15, 16, 30, 60):
        rates = 0.1 + 0.02 * np.sin(2 * np.pi * np.arange(count) / 7)
        yield f"{count} days", np.ones(count), rates, 0.02 if count < 15 else 0.06
    for count in (20, 50):
        rates = np.resize([0.05, 0.1, 0.15], count)
        yield f"{count} centres", np.linspace(1, 4, count), rates, 0.06
    yield (
        "20 countries, one with 60%",
        [60, *[40 / 19] * 19],
        np.roll(np.linspace(0.05, 0.15, 20), 10),
        0.06,
    )


def generate_scenarios():
    for count in (4, 14):
        simulate = partial(simulate_ramp, count, 2000)
        yield Scenario(f"{count} days of 2,000 with a ramp", simulate, "fixed", FIXED_COVERAGE)
    for typical_n, size in ((40, "small"), (500, "large")):
        for count in (2, 3, 5, 20, 50):
            simulate = partial(simulate_fixed_centres, count, typical_n)
            name = f"{count} {size} centres, their own mean"
            yield Scenario(name, simulate, "fixed", FIXED_COVERAGE)
    for sd, description in ((0, "one difference"), (0.05, "differences of sd 0.05")):
        for count in (2, 5, 15, 20, 50, 200):
            simulate = partial(simulate_centres, count, 40, sd)
            name = f"{count} small centres, {description}"
            if not sd:
                yield Scenario(name, simulate, "auto", MIN_COVERAGE_ONLY)
            else:
                coverage_range = SAMPLED_COVERAGE if count >= 15 else MIN_COVERAGE_ONLY
                yield Scenario(name, simulate, "sampled", coverage_range)
    for count in (2, 3, 4, 15):
        for sd in (0.05, 0.15):
            name = f"{count} large centres, differences of sd {sd}"
            coverage_range = SAMPLED_COVERAGE if count >= 15 else MIN_COVERAGE_ONLY
            simulate = partial(simulate_centres, count, 500, sd)
            yield Scenario(name, simulate, "sampled", coverage_range)
    for attempt_count in (1, 8):
        for count in (15, 20, 50, 300):
            simulate = partial(simulate_questions, count, attempt_count)
            name = f"{count} paired questions, {attempt_count} each"
            yield Scenario(name, simulate, "auto", SAMPLED_COVERAGE)


def measure_table(run_count, rng):
    """Yield every measurement of this table."""
    for name, shares, rates, max_loss in generate_experiments():
        simulate = partial(simulate_experiment, shares, rates)
        powers = measure_power(partial(simulate, 0.1), run_count, rng)
        for level, (power, cmh_power) in powers.items():
            min_power = cmh_power - max_loss if level == 0.95 else 0
            yield Measurement(f"CMH at {level}: {name}", "power", cmh_power)
            yield Measurement(f"auto at {level}: {name}", "power", power, min_power)
        winners, notes = measure_false_alarms(partial(simulate, 0), run_count, rng)
        yield Measurement(f"auto: {name}, equal arms", "winner", winners, 0, 0.065)
        yield Measurement(f"fixed: {name}, heterogeneous-strata", "note", notes, 0, 0.02)
    for name, simulate, model, coverage_range in generate_scenarios():
        coverage = measure_coverage(simulate, model, run_count, rng)
        yield Measurement(f"{model}: {name}", "coverage", coverage, *coverage_range)
