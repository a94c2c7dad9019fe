"""Coverage and width of 95% intervals for replicate rows and for clusters.

A simulator returns one study as (k, n, true rates). k has the shape (groups, rows).
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from kofn.inference.design_effects import RowSums, estimate_design_effects
from tests.calibration.measurement import Measurement


class Layout(NamedTuple):
    """A study's shape, its minimum coverage by correlation, and its maximum width at none."""

    group_count: int
    row_count: int
    min_coverage: dict[float, float]
    max_width: float


LAYOUTS = [
    Layout(1, 4, {0.02: 0.92, 0.1: 0.90}, 1.3),
    Layout(4, 4, {0.02: 0.93, 0.1: 0.93}, 1.15),
    Layout(30, 4, {0.02: 0.93, 0.1: 0.93}, 1.1),
]


def compute_row_sums(k, n):
    """Sum `k`, of shape (groups, rows), and `n`, which is broadcast to it, as `tally` does."""
    k, n = k.astype(float), np.broadcast_to(n, k.shape).astype(float)
    terms = (k, n, n > 0, k * k, k * (n - k), (n - k) ** 2, n**3)
    return RowSums(*(term.sum(axis=1, dtype=float) for term in terms))


def compute_design_effects(k, n):
    """Return each group's design effect without going through `tally`, which is slower."""
    return estimate_design_effects(compute_row_sums(k, n)).design_effect


def compute_intervals(k, n, design_effect):
    """Return the ends of the 95% interval under a flat prior, and its width over the plain one."""
    (lower, upper), (plain_lower, plain_upper) = (
        stats.beta.interval(0.95, 1 + k / divisor, 1 + (n - k) / divisor)
        for divisor in (design_effect, 1)
    )
    return lower, upper, (upper - lower) / (plain_upper - plain_lower)


def measure_coverage_and_width(studies):
    """Return the coverage and the mean relative width over all the groups of `studies`."""
    results = []
    for k, n, true_rate in studies:
        sums = compute_row_sums(k, n)
        design_effect = estimate_design_effects(sums).design_effect
        results.append((sums.k, sums.n, design_effect, np.broadcast_to(true_rate, len(k))))
    k, n, design_effect, true_rate = np.concatenate(results, axis=1)
    lower, upper, width = compute_intervals(k, n, design_effect)
    return np.mean((lower <= true_rate) & (true_rate <= upper)), width.mean()


def draw_row_rates(rng, rate, correlation, shape):
    """Draw Beta rates with the mean `rate`, under which a row's trials have `correlation`."""
    if not correlation:
        return np.broadcast_to(rate, shape)
    concentration = 1 / correlation - 1
    return rng.beta(rate * concentration, (1 - rate) * concentration, shape)


def simulate_dishes(rng, layout, correlation):
    n, rate = rng.choice([25, 100]), rng.uniform(0.5, 0.9, (layout.group_count, 1))
    row_rates = draw_row_rates(rng, rate, correlation, (layout.group_count, layout.row_count))
    return rng.binomial(n, row_rates), n, rate[:, 0]


def simulate_questions(rng):
    rate = rng.uniform(0.3, 0.8)
    return rng.binomial(8, draw_row_rates(rng, rate, 0.4, (1, 300))), 8, rate


def simulate_users(rng, exponent=1.8):
    """Simulate users with 1 to 500 events, by a power law, whose rate rises with their events."""
    event_counts = np.arange(1, 501)
    probabilities = event_counts**-exponent / np.sum(event_counts**-exponent)
    rates = 0.03 + 0.05 * np.log(event_counts)
    indices = rng.choice(len(event_counts), (1, 2000), p=probabilities)
    k = rng.binomial(event_counts[indices], draw_row_rates(rng, rates[indices], 0.1, indices.shape))
    return k, event_counts[indices], np.average(rates, weights=probabilities * event_counts)


def measure_by_simulation(runs, rng):
    """Yield the measurements for groups of four rows and for clusters."""
    for layout in LAYOUTS:
        name = f"{layout.group_count} × {layout.row_count} replicate rows"
        for correlation, min_coverage in layout.min_coverage.items():
            studies = (simulate_dishes(rng, layout, correlation) for _ in range(runs))
            coverage, _ = measure_coverage_and_width(studies)
            yield Measurement(
                f"{name}, correlation {correlation}", "coverage", coverage, min_coverage
            )
        _, width = measure_coverage_and_width(simulate_dishes(rng, layout, 0) for _ in range(runs))
        yield Measurement(f"{name}, no correlation", "width", width, maximum=layout.max_width)
    simulators = {"300 questions, 8 attempts": simulate_questions, "2,000 users": simulate_users}
    for name, simulate in simulators.items():
        coverage, _ = measure_coverage_and_width(simulate(rng) for _ in range(runs))
        yield Measurement(f"cluster: {name}", "coverage", coverage, 0.93, 0.97)
    # docs/dependence.md lists this case as a known shortfall, so it has no bound.
    coverage, _ = measure_coverage_and_width(simulate_users(rng, 2.5) for _ in range(runs))
    yield Measurement("cluster: 2,000 users, the most active rarely sampled", "coverage", coverage)


def measure_faulty_dish(runs, rng):
    """Yield the width for the clean lots among six, where one dish has half its lot's rate."""
    widths = []
    for _ in range(runs):
        n, rates = rng.choice([25, 100]), rng.uniform(0.5, 0.9, (6, 1)).repeat(4, axis=1)
        rates[0, 0] /= 2
        k = rng.binomial(n, rates)
        widths.append(compute_intervals(k.sum(axis=1), 4 * n, compute_design_effects(k, n))[2][1:])
    yield Measurement("5 clean lots beside a faulty dish", "width", np.mean(widths), maximum=1.25)


def measure_false_alarms(runs, rng):
    """Yield the share of groups of independent trials that `replicates-disagree` names."""
    for row_count, n, rate in [(2, 100, 0.8), (4, 100, 0.8), (4, 25, 0.95), (20, 1000, 0.001)]:
        sums = compute_row_sums(rng.binomial(n, rate, (25 * runs, row_count)), n)
        name = f"named: {row_count} sound rows of {n:,} at {rate}"
        yield Measurement(name, "share", estimate_design_effects(sums).is_outlier.mean(), 0, 0.04)


def enumerate_two_rows(n):
    """Return the width at no correlation, and coverage at 0.02 and 0.1, of two rows of `n`."""
    k, rates = np.arange(n + 1), np.linspace(0.51, 0.89, 20)[:, None]
    first_k, second_k = np.triu_indices(n + 1)
    design_effect = np.empty((n + 1, n + 1))
    design_effect[first_k, second_k] = design_effect[second_k, first_k] = [
        compute_design_effects(np.array([pair]), n)[0]
        for pair in zip(first_k, second_k, strict=True)
    ]
    lower, upper, width = compute_intervals(k + k[:, None], 2 * n, design_effect)
    pmf = stats.binom.pmf(k, n, rates)
    results = [np.einsum("ri,ij,rj", pmf, width, pmf) / len(rates)]
    is_covered = (lower <= rates[..., None]) & (rates[..., None] <= upper)
    for correlation in (0.02, 0.1):
        concentration = 1 / correlation - 1
        pmf = stats.betabinom.pmf(k, n, rates * concentration, (1 - rates) * concentration)
        results.append(np.einsum("ri,rij,rj", pmf, is_covered, pmf) / len(rates))
    return np.array(results)


def measure_by_enumeration():
    """Yield the measurements for two rows, which are too near their bounds for a simulation."""
    small_rows, large_rows = enumerate_two_rows(25), enumerate_two_rows(100)
    width, weak_coverage, strong_coverage = (small_rows + large_rows) / 2
    name = "1 × 2 replicate rows"
    yield Measurement(f"{name}, correlation 0.02", "coverage", weak_coverage, 0.90)
    yield Measurement(f"{name}, correlation 0.1", "coverage", strong_coverage, 0.82)
    yield Measurement(f"{name} of 100 only, correlation 0.1", "coverage", large_rows[2])
    yield Measurement(f"{name}, no correlation", "width", width, maximum=1.35)


def measure_table(runs, rng):
    """Yield every measurement of this table."""
    yield from measure_by_enumeration()
    yield from measure_by_simulation(runs, rng)
    yield from measure_faulty_dish(runs // 4, rng)
    yield from measure_false_alarms(runs, rng)
