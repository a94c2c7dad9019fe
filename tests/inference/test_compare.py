"""Comparisons of distributions, and their contrasts."""

import itertools
import math
import pickle

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import Beta, Discrete, Point, Uniform, compare
from tests.support import raises_code

FIVE_ARM_COUNTS = [(461, 1172), (27, 222), (63, 1363), (0, 1052), (0, 1)]


@pytest.mark.parametrize(("prior", "expected"), [("uniform", 0.631987), ("jeffreys", 0.742463)])
def test_five_arms_give_the_same_result_in_either_order(prior, expected):
    arms = {
        name: kofn.prior(prior).update(*pair)
        for name, pair in zip("vwxyz", FIVE_ARM_COUNTS, strict=True)
    }
    result, reversed_result = compare(arms), compare(dict(reversed(arms.items())))
    assert result.prob_best["v"] == approx(expected, abs=5e-7)
    assert sum(result.prob_best.values()) == approx(1, abs=1e-14)
    assert reversed_result.prob_best == approx(result.prob_best, abs=1e-13)
    assert reversed_result.expected_loss == approx(result.expected_loss, rel=1e-11)


def test_cookie_cats_retention_matches_the_reference_value():
    result = compare([Uniform().update(8502, 44700), Uniform().update(8279, 45489)])
    assert result.prob_best["A"] == approx(0.99922, abs=5e-6)


@pytest.mark.parametrize("arm_count", [2, 30, 1000])
@pytest.mark.parametrize("lower_is_better", [False, True])
def test_power_law_arms_match_the_closed_form(arm_count, lower_is_better):
    """The maximum of Beta(a, 1) rates is Beta(Σa, 1), and each is it with probability a/Σa."""
    a = np.linspace(0.02, 40, arm_count)
    result = compare(
        [Beta(1, x) if lower_is_better else Beta(x, 1) for x in a], lower_is_better=lower_is_better
    )
    assert list(result.prob_best.values()) == approx(a / a.sum(), abs=1e-10)
    assert list(result.expected_loss.values()) == approx(1 / (a + 1) - 1 / (a.sum() + 1), rel=1e-8)
    assert list(result.arms)[-1] == {2: "B", 30: "AD", 1000: "ALL"}[arm_count]


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_discrete_arms_match_enumeration(lower_is_better):
    arms = [Discrete([0, 0.3, 0.6], [1, 2, 3]), Discrete([0.1 + 0.2, 0.6, 1]), Discrete([0, 0.6])]
    prob_best, loss = np.zeros(3), np.zeros(3)
    for draw in itertools.product(
        *(zip(arm.points.round(9), arm.weights, strict=True) for arm in arms)
    ):
        rates, weights = np.transpose(draw)
        regrets = np.abs(rates - (rates.min() if lower_is_better else rates.max()))
        prob_best += weights.prod() * (regrets == 0) / (regrets == 0).sum()
        loss += weights.prod() * regrets
    result = compare(arms, lower_is_better=lower_is_better)
    assert list(result.prob_best.values()) == approx(prob_best, abs=1e-13)
    assert list(result.expected_loss.values()) == approx(loss, rel=1e-10)


def test_spike_and_slab_arms_split_ties_evenly():
    arm = "0.5*point(0.5) + 0.5*uniform"
    result = compare([arm, arm])
    difference = result.difference()
    assert result.prob_best == approx({"A": 0.5, "B": 0.5})
    assert (difference.sf(0), difference.prob(at_least=0), difference.cdf(0)) == approx(
        (0.375, 0.625, 0.625)
    )
    assert difference.ppf([0.4, 0.5, 0.6]).tolist() == [0, 0, 0]
    assert result.ratio().median() == result.odds_ratio().median() == 1
    assert result.table()["prob_beats_baseline"][1] == approx(0.375)
    assert compare([Point(0.2)] * 60).prob_best["A"] == approx(1 / 60)


def test_contrasts_of_uniform_rates_match_closed_forms():
    result = compare([Uniform(), Uniform()])
    assert result.difference().cdf([-2, -0.5, 0, 0.2, 1]) == approx(
        [0, 0.125, 0.5, 0.68, 1], abs=1e-11
    )
    assert result.difference().ppf([0, 0.125, 1]) == approx([-1, -0.5, 1], abs=1e-10)
    assert result.ratio().cdf([-1, 0, 0.5, 4, math.inf]) == approx(
        [0, 0, 0.25, 0.875, 1], abs=1e-11
    )
    assert result.ratio().interval() == approx((0.05, 20), rel=1e-9)
    expected_cdf = 3 * (2 - math.log(3)) / 4  # t(t − 1 − log t)/(t − 1)² at t = 3
    assert result.odds_ratio().cdf(3) == approx(expected_cdf, abs=1e-11)
    assert result.odds_ratio().ppf(expected_cdf) == approx(3, rel=1e-9)


def test_ratio_is_accurate_for_rates_that_underflow():
    ratio = compare([Beta(0.01, 1), Beta(0.02, 1)]).ratio()
    assert ratio.cdf([1e-30, 1]) == approx([10**-0.6 / 3, 1 / 3], abs=1e-10)
    assert math.log(ratio.median()) == approx(-100 * math.log(0.75), rel=1e-8)


def test_contrasts_with_point_masses_are_exact():
    assert compare([Point(0.25), Uniform()]).difference().interval(0.9) == approx((-0.2, 0.7))
    assert compare([Uniform(), Point(0.25)]).ratio().median() == approx(0.5)
    discrete_arms = compare([Discrete([0.2, 0.5]), Discrete([0.3, 0.6])])
    assert discrete_arms.difference().ppf([0.2, 0.5, 0.9]) == approx([-0.2, 0.1, 0.4], abs=1e-15)
    assert discrete_arms.difference().cdf(0.1) == approx(0.75)
    assert compare([Point(0), Uniform()]).ratio().median() == math.inf
    assert compare([Uniform(), Point(0)]).ratio().median() == 0
    assert compare([Point(0), Point(0)]).ratio().interval() == (1, 1)


@pytest.mark.parametrize("seed", range(6))
def test_contrast_quantiles_invert_the_cdf(seed):
    rng = np.random.default_rng(seed)
    priors = ["uniform", "jeffreys", "0.5*beta(20,80) + 0.5*beta(80,20)", "triangular(0, 0.1, 0.6)"]
    sizes = np.exp(rng.uniform(-1, 20, 2)).astype(int)
    result = compare(
        [kofn.prior(str(rng.choice(priors))).update(rng.binomial(n, 0.2), n) for n in sizes]
    )
    for contrast in (result.difference(), result.ratio(), result.odds_ratio()):
        assert contrast.cdf(contrast.ppf([0.001, 0.5, 0.975])) == approx(
            [0.001, 0.5, 0.975], abs=1e-9
        )


def test_table_columns_agree_with_the_contrasts():
    arms = {"old": Beta(30, 70), "new": Beta(20, 80), "odd": Beta(3, 7)}
    result = compare(arms, baseline="new", lower_is_better=True, level=0.9, below=0.05)
    table = result.table()
    assert table.columns == (
        *("arm", "mean", "prob_best", "expected_loss", "prob_beats_baseline"),
        *("difference", "difference_lower", "difference_upper"),
        *("ratio", "ratio_lower", "ratio_upper", "prob"),
    )
    old_row, difference = table.to_dicts()[0], result.difference("old")
    assert (old_row["prob_beats_baseline"], old_row["prob"]) == approx(difference.cdf([0, 0.05]))
    assert (old_row["difference_lower"], old_row["difference_upper"]) == approx(
        difference.interval(0.9)
    )
    assert np.isnan(table["ratio"]).tolist() == [False, True, False]
    assert "new leads (71% chance of having the lowest rate)" in repr(result)


def test_posteriors_of_estimates_keep_their_keys_as_arm_names():
    counts = kofn.Counts([12, 18], 20, labels={"page": ["a", "b"], "year": [2026, 2026]})
    result = compare(kofn.estimate(counts).posteriors, baseline="b, 2026")
    assert result.prob_best["b", 2026] == approx(0.9837673038892552, abs=1e-10)
    assert result.difference().sf(0) == approx(1 - 0.9837673038892552, abs=1e-10)


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: compare([Uniform()]), "too-few-groups", {"values": [1]}),
        (lambda: compare([Uniform()] * 1001), "size-limit", {"values": [1001, 1000]}),
        (lambda: compare(Uniform()), "invalid-type", {}),
        (lambda: compare([(1, 2), (3, 4)]), "invalid-prior", {}),
        (
            lambda: compare({"control": Uniform(), "new": Uniform()}, baseline="contrl"),
            "unknown-arm",
            {"fixes": [{"baseline": "control"}]},
        ),
        (lambda: compare([Uniform()] * 3).difference(), "missing-option", {}),
        (lambda: compare([Uniform()] * 2).ratio("A"), "invalid-choice", {"values": ["A"]}),
        (
            lambda: compare([Uniform()] * 2, above=5),
            "out-of-range",
            {"fixes": [{"above": 0.05}, {"relative": True}]},
        ),
    ],
)
def test_invalid_input_raises(call, code, expected):
    with raises_code(code, **expected):
        call()


def test_results_are_immutable_picklable_and_expose_only_documented_members():
    def get_public_members(value):
        return {name for name in dir(value) if not name.startswith("_")}

    counts = kofn.Counts(
        [1, 2, 3, 4], 5, labels={"arm": [0, 1] * 2, "day": [0, 0, 1, 1]}, within="day"
    )
    result, mapping_members = compare(counts), {"get", "items", "keys", "values"}
    comparison_members = {
        *("arms", "baseline", "lower_is_better", "prob_best", "expected_loss", "strata", "table"),
        *("difference", "ratio", "lift", "odds_ratio"),
        *("diagnostics", "notes", "plot", "report", "save"),
    }
    for value, expected in [
        (result, comparison_members),
        (result.difference(), {"cdf", "sf", "ppf", "prob", "median", "interval"}),
        (result.strata, mapping_members),
        (kofn.estimate(counts).posteriors, mapping_members),
        (kofn.shrink(counts).spread, {"median", "interval"}),
    ]:
        assert get_public_members(value) == expected
        assert repr(pickle.loads(pickle.dumps(value))) == repr(value)
        with pytest.raises(AttributeError):
            value.new_attribute = None


def test_equal_arms_on_a_fine_grid_are_equally_likely_best():
    grid = kofn.prior("grid(jeffreys, 100000)")
    assert compare([grid, grid]).prob_best["A"] == approx(0.5, abs=1e-10)


def test_difference_is_accurate_for_arms_a_few_thousand_ulps_wide():
    """Both are exponential at the prior's upper bound, so their difference is Laplace."""
    arm = Uniform(0.2, 0.2001).update(10**12, 10**12)
    assert compare([arm, arm]).difference().ppf(0.975) == approx(
        0.2001e-12 * math.log(20), rel=1e-8, abs=0
    )


@pytest.mark.parametrize("seed", range(40))
def test_beta_fast_path_agrees_with_the_general_path(seed):
    rng = np.random.default_rng(seed)
    n = np.exp(rng.uniform(0, 20) + rng.normal(0, 2, rng.choice([2, 2, 3, 12]))).astype(int)
    k = rng.binomial(
        n, np.clip(rng.random() ** 3 + rng.normal(0, 2, len(n)) / np.sqrt(n + 1), 0, 1)
    )
    betas = [Beta(0.5 + a, 0.5 + b) for a, b in zip(k, n - k, strict=True)]
    options = {"lower_is_better": seed % 2 == 0}
    fast = compare(betas, **options)
    general = compare([kofn.Mixture([beta]) for beta in betas], **options)
    assert fast.prob_best == approx(general.prob_best, abs=1e-11)
    assert fast.expected_loss == approx(general.expected_loss, rel=1e-9, abs=1e-17)


def test_a_narrow_dominated_arm_does_not_reduce_accuracy():
    dominated = kofn.prior("truncate(truncnormal(-0.17, 5e-6), 0.54, 0.57)")
    boundary_arm = Uniform(0.65, 0.91).update(10**8, 10**8)
    assert compare([dominated, boundary_arm]).prob_best == {"A": 0, "B": 1}
    assert compare([dominated, boundary_arm, boundary_arm]).prob_best == approx(
        {"A": 0, "B": 0.5, "C": 0.5}, abs=1e-10
    )


def test_none_is_a_valid_arm_name():
    table = compare({1: "beta(1, 1)", 2: "beta(1, 1)", None: "beta(2, 1)"}).table()
    assert table["prob_beats_baseline"][1:] == approx([1 / 2, 2 / 3], abs=1e-10)


def test_report_states_the_probability_of_a_tie():
    text = str(compare([Discrete([0.2, 0.5]), Point(0.5)]))
    assert "75% chance of being better, if ties are split evenly" in " ".join(text.split())
    assert "exactly the same rate is 50%" in text


def test_ratio_support_is_correct_when_a_rate_is_zero():
    assert compare([Uniform(), Point(0)]).ratio().ppf([0, 1]).tolist() == [0, 0]
    assert compare([Point(0), Uniform()]).ratio().ppf([0, 1]).tolist() == [math.inf] * 2
    assert compare([Discrete([0, 0.5]), Point(0)]).ratio().ppf([0, 1]).tolist() == [0, 1]
