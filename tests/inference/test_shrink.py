import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy.special import betainc, betaln, expit, ndtri

import kofn
from kofn import Counts, shrink
from kofn.engine.batches.interpolation import interpolate_summaries
from kofn.engine.hierarchical import likelihood
from kofn.numerics.special import log_beta_binomial
from tests.support import raises_code

# The allowed errors of moments and of quantiles, in sds.
GROUP_TOLERANCES = 1e-3, 1e-2
POPULATION_TOLERANCES = 2e-2, 2e-2

# Tumours in 71 groups of rats: Tarone (1982), Biometrics 38.
RAT_TUMOURS = """
0/20 0/20 0/20 0/20 0/20 0/20 0/20 0/19 0/19 0/19 0/19 0/18 0/18 0/17 1/20 1/20 1/20 1/20 1/19
1/19 1/18 1/18 3/27 2/25 2/24 2/23 2/20 2/20 2/20 2/20 2/20 2/20 1/10 5/49 2/19 5/46 2/17 7/49
7/47 3/20 3/20 2/13 9/48 10/50 4/20 4/20 4/20 4/20 4/20 4/20 4/20 10/48 4/19 4/19 4/19 5/22
11/46 12/49 5/20 5/20 6/23 5/19 6/22 6/20 6/20 6/20 16/52 15/46 15/47 9/24 4/14
"""


def compute_grid_hyperposterior(k, n, logit_grid, spread_grid, prior_scale=1):
    """Return the population's shapes a and b, and their posterior weights, using only scipy.

    Args:
        k: Each group's successes.
        n: Each group's trials.
        logit_grid: The `linspace` arguments for the logit of the population's mean.
        spread_grid: (c, maximum, count), for spreads c·sinh(u) at evenly spaced u.
        prior_scale: The scale of the half-normal prior on the spread.
    """
    sinh_scale, max_spread, spread_count = spread_grid
    u_grid = (np.arange(spread_count) + 0.5) / spread_count * np.arcsinh(max_spread / sinh_scale)
    logit, u = (axis.ravel() for axis in np.meshgrid(np.linspace(*logit_grid), u_grid))
    mean, spread = expit(logit), sinh_scale * np.sinh(u)
    a, b = 1 / (spread**2 * expit(-logit)), 1 / (spread**2 * mean)
    log_weights = (
        np.log(mean * expit(-logit)) - (spread / prior_scale) ** 2 / 2 + np.log(np.cosh(u))
    )
    distinct_counts, multiplicities = np.unique(np.transpose([k, n]), axis=0, return_counts=True)
    for (successes, trials), multiplicity in zip(distinct_counts, multiplicities, strict=True):
        log_weights += multiplicity * (betaln(a + successes, b + trials - successes) - betaln(a, b))
    weights = np.exp(log_weights - log_weights.max())
    is_kept = weights > 1e-16
    return a[is_kept], b[is_kept], weights[is_kept] / weights.sum()


def assert_matches_mixture(row, a, b, weights, *, tolerances=GROUP_TOLERANCES, tail=0.025):
    """Assert that a summary `row` matches a mixture of Betas. `tail` is (1 − level)/2."""
    moment_tolerance, quantile_tolerance = tolerances
    means = a / (a + b)
    mean = weights @ means
    sd = np.sqrt(weights @ (means * (1 - means) / (a + b + 1) + (means - mean) ** 2))
    assert (row["mean"], row["sd"]) == approx((mean, sd), abs=moment_tolerance * sd)
    for name, level in (("lower", tail), ("median", 0.5), ("upper", 1 - tail)):
        bracket = np.clip(row[name] + np.array([[-1], [1]]) * quantile_tolerance * sd, 0, 1)
        lower_cdf, upper_cdf = betainc(a, b, bracket) @ weights
        assert lower_cdf <= level <= upper_cdf, name


def simulate_groups(group_count, max_n, a, b):
    """Draw k and n for groups whose rates come from Beta(a, b)."""
    rng = np.random.default_rng(group_count)
    n = rng.integers(max_n // 4, max_n, group_count)
    return rng.binomial(n, rng.beta(a, b, group_count)), n


@pytest.mark.parametrize(
    ("k", "n", "logit_grid", "spread_grid"),
    [
        ([0, 3, 4, 9, 5], [20] * 5, (-9, 6, 200), (0.1, 7, 60)),
        ([3, 9], [10, 10], (-12, 12, 200), (0.1, 7, 60)),
        ([0, 0, 0, 0], [30, 50, 10, 0], (-24, 8, 200), (0.1, 7, 60)),
        ([40, 40, 40], [40] * 3, (-8, 24, 200), (0.1, 7, 60)),
        ([20, 20, 20], [100_000] * 3, (-14, 3, 700), (0.05, 7, 50)),
        ([0, 0, 0], [10**7] * 3, (-36, 8, 200), (0.1, 7, 70)),
        (*simulate_groups(150, 60, 3, 17), (-2.6, -0.8, 70), (1, 1.5, 60)),
        (*simulate_groups(400, 200, 3e6, 7e6), (-0.91, -0.78, 120), (0.02, 0.2, 30)),
        (*simulate_groups(3000, 40, 0.4, 2), (-2, -1.2, 45), (9, 2.2, 120)),
    ],
    ids=[
        "five",
        "two",
        "all zero",
        "all one",
        "rare",
        "none in millions",
        "150",
        "no spread",
        "3000",
    ],
)
def test_groups_and_population_match_a_dense_grid(k, n, logit_grid, spread_grid):
    result = shrink(Counts(k, n))
    a, b, weights = compute_grid_hyperposterior(k, n, logit_grid, spread_grid)
    rows = result.to_dicts()
    for index in {0, 1, int(np.argmax(k)), int(np.argmin(n))}:
        assert_matches_mixture(rows[index], a + k[index], b + n[index] - k[index], weights)
    parsed = kofn.prior(str(result.population))
    assert parsed == result.population
    assert len(str(parsed)) < 500
    assert_matches_mixture(
        parsed.summary().to_dicts()[0], a, b, weights, tolerances=POPULATION_TOLERANCES
    )


def test_rat_tumours_match_the_reference_values():
    k, n = np.array([pair.split("/") for pair in RAT_TUMOURS.split()], dtype=int).T
    result = shrink(Counts(k, n), above=0.1, certainty=0.9)
    rows = [*result.to_dicts()[::70], *result.population.summary().to_dicts()]
    expected = [
        (0.064466, 0.041610, 0.007378, 0.164550),
        (0.209571, 0.074525, 0.086432, 0.375516),
        (0.143868, 0.087689, 0.020217, 0.355156),
    ]
    for row, (mean, sd, lower, upper) in zip(rows, expected, strict=True):
        assert (row["mean"], row["sd"]) == approx((mean, sd), abs=1e-3 * sd)
        assert (row["lower"], row["upper"]) == approx((lower, upper), abs=1e-2 * sd)
    a, b, weights = compute_grid_hyperposterior(k, n, (-2.6, -1, 60), (1, 2, 60))
    assert rows[1]["prob"] == approx(1 - weights @ betainc(a + 4, b + 10, 0.1), abs=1e-3)
    assert rows[1]["verdict"] == "pass"


def test_huge_groups_keep_their_own_rates():
    k = np.array([2, 3, 5]) * 10**11
    result = shrink(Counts(k, 10**12))
    assert result["mean"] == approx(k / 1e12, abs=1e-11)
    assert result["sd"] == approx(np.sqrt(k * (1e12 - k)) / 1e18, rel=1e-6)


def test_many_groups_recover_their_population():
    population = shrink(Counts(*simulate_groups(50_000, 3000, 4, 36))).population
    assert (population.mean(), population.effective_n()) == approx((0.1, 40), rel=0.03)


@pytest.mark.parametrize(
    ("k", "n", "logit_grid"),
    [([0, 3, 4, 9, 5], [20] * 5, (-9, 6, 200)), ([0] * 25, [40] * 25, (-30, 8, 300))],
    ids=["five", "all zero"],
)
def test_the_maximum_level_is_accurate_and_a_higher_one_raises(k, n, logit_grid):
    a, b, weights = compute_grid_hyperposterior(k, n, logit_grid, (0.1, 7, 60))
    row = shrink(Counts(k, n), level=0.9999).to_dicts()[0]
    shapes = a + k[0], b + n[0] - k[0]
    assert_matches_mixture(row, *shapes, weights, tail=5e-5)
    with raises_code("accuracy-not-reached", kofn.AccuracyError):
        shrink(Counts(k, n), level=0.99999)


def test_one_group_raises():
    with raises_code("too-few-groups", values=[1]):
        shrink(Counts([1], [2]))


def test_a_spread_in_the_tail_of_its_prior_is_accurate():
    result = shrink(Counts([0] * 10_000 + [30] * 10, 100))
    last_row = result.to_dicts()[-1]
    assert last_row["mean"] == approx(0.26052, abs=1e-3 * last_row["sd"])
    assert (last_row["lower"], last_row["upper"]) == approx(
        (0.1843, 0.3450), abs=1e-2 * last_row["sd"]
    )
    assert result.spread.median() > 7


@pytest.mark.parametrize(
    ("k", "n", "scale", "logit_grid", "spread_grid"),
    [
        ([5000] * 6 + [1, 19], [10_000] * 6 + [20, 20], 1, (-3, 3, 1500), (0.01, 6, 60)),
        ([0, 0], [3, 9], 1, (-24, 8, 900), (0.1, 7, 50)),
        ([0, 0, 1], [4, 18, 18], 0.01, (-16, 3, 4000), (0.01, 0.07, 14)),
        ([0, 3, 20, 9], [20] * 4, 5, (-9, 8, 300), (0.1, 36, 70)),
    ],
    ids=["tight and loose", "no successes", "narrow prior", "wide prior"],
)
def test_extreme_spreads_and_prior_scales_match_a_dense_grid(k, n, scale, logit_grid, spread_grid):
    result = shrink(Counts(k, n), spread=scale)
    a, b, weights = compute_grid_hyperposterior(k, n, logit_grid, spread_grid, scale)
    row = result.to_dicts()[-1]
    assert_matches_mixture(row, a + k[-1], b + n[-1] - k[-1], weights)
    population_row = result.population.summary().to_dicts()[0]
    assert_matches_mixture(population_row, a, b, weights, tolerances=POPULATION_TOLERANCES)


@pytest.mark.parametrize("scale", [0.25, 1, 3])
def test_without_data_the_spread_is_half_normal(scale):
    spread = shrink(Counts([0, 0], 0), spread=scale).spread
    expected = scale * ndtri([0.75, 0.55, 0.95])
    assert (spread.median(), *spread.interval(0.8)) == approx(expected, rel=1e-5)


def test_the_population_of_two_huge_groups_has_short_text():
    assert len(str(shrink(Counts([3 * 10**8] * 2, 10**9)).population)) < 500


def test_saddle_point_likelihood_is_accurate_for_trillions_of_trials():
    rng = np.random.default_rng(0)
    n = np.append(rng.integers(10**9, 10**11, 3000), [0, 5, 70]) + 0.0
    k = np.append(rng.binomial(n[:-3].astype(int), 0.2), [0, 0, 15]) + 0.0
    a = np.array([1e9, 1e11, 1e13])
    groups = likelihood.GroupCounts(k, n - k, np.ones(len(k)))
    expected = [log_beta_binomial(k, n - k, *np.full((2, len(k)), [[x], [4 * x]])).sum() for x in a]
    assert likelihood.make_saddle_point_likelihood(groups)(a, 4 * a) == approx(expected, abs=1e-4)
    assert shrink(Counts(k, n)).spread.interval().upper < 1e-5


@pytest.mark.parametrize(
    ("scale", "code"),
    [(0, "out-of-range"), (-1, "out-of-range"), (1e9, "out-of-range"), ("wide", "invalid-type")],
)
def test_invalid_spread_raises(scale, code):
    with raises_code(code):
        shrink(Counts([1, 2], 5), spread=scale)


@pytest.mark.parametrize(
    ("rate", "log10_size_range", "tail"),
    [(0.3, (3, 4), 0.025), (0.8, (6, 8), 0.025), (1e-7, (6, 8), 0.025), (0.3, (3, 4), 5e-5)],
)
def test_nearly_equal_groups_are_interpolated_accurately(rate, log10_size_range, tail, monkeypatch):
    rng = np.random.default_rng(1)
    n = (10 ** rng.uniform(*log10_size_range, 2500)).astype(int)
    k, unresolved_by_size = rng.binomial(n, rate), {}

    def record_interpolation(family, a, *args):
        """Record the rows that interpolation leaves to the exact method, by batch size."""
        unresolved_by_size[len(a)] = interpolate_summaries(family, a, *args)
        return unresolved_by_size[len(a)]

    monkeypatch.setattr(
        "kofn.engine.hierarchical.groups.interpolate_summaries", record_interpolation
    )
    result = shrink(Counts(k, n), above=rate, level=1 - 2 * tail)
    batch_size = max(unresolved_by_size)
    assert len(unresolved_by_size[batch_size]) < batch_size / 2
    a, b, weights = (field.ravel() for field in result.spread._hyperposterior[:3])
    for index, row in enumerate(result.to_dicts()[:3]):
        shapes = a + k[index], b + n[index] - k[index]
        assert_matches_mixture(row, *shapes, weights, tail=tail)
        assert row["prob"] == approx(1 - betainc(*shapes, rate) @ weights, abs=2e-3)
