import copy
import pickle

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import Design
from tests.planning.helpers import build_report_text
from tests.support import raises_code

SEQUENTIAL_OPTIONS = [
    {"n": 60, "looks": [5, 15, 30, 45], "futility": 0.1, "efficacy": 0.95},
    {"n": 1000, "looks": range(100, 1000, 100), "efficacy": 0.9},
    {"n": 20_000, "looks": [2000, 9000], "futility": 0.2},
]


def simulate_studies(design, rates, rng):
    """Simulate one study under `above` for each of `rates`, using only the design's boundaries.

    Returns:
        The fraction that succeeds, the fraction that stops early, and the mean fraction of n used.
    """
    k, trials, has_succeeded = np.zeros((3, len(rates)), dtype=int)
    is_running = np.ones(len(rates), dtype=bool)
    for analysis in design.boundaries().to_dicts():
        min_success = np.inf if analysis["success"] is None else analysis["success"]
        max_futile = -1 if analysis["futility"] is None else analysis["futility"]
        k[is_running] += rng.binomial(analysis["n"] - trials[is_running], rates[is_running])
        trials[is_running] = analysis["n"]
        has_succeeded[is_running] = k[is_running] >= min_success
        is_running &= (has_succeeded == 0) & (k > max_futile)
    return has_succeeded.mean(), (trials < design.n).mean(), trials.mean() / design.n


def enumerate_characteristics(design, rate):
    """Return P(success), P(early stop) and the expected n under `above`, by plain convolution."""
    pmf = np.ones(1)  # of the count, among the studies that are still running
    prob_success, prob_running, expected_n, previous_n = 0.0, 1.0, 0.0, 0
    for n, max_futile, min_success in (row.values() for row in design.boundaries().to_dicts()):
        added_trials, previous_n = n - previous_n, n
        prob_running = pmf.sum()
        expected_n += prob_running * added_trials
        pmf = np.convolve(pmf, stats.binom.pmf(range(added_trials + 1), added_trials, rate))
        if min_success is not None:
            prob_success += pmf[min_success:].sum()
            pmf[min_success:] = 0
        if max_futile is not None:
            pmf[: max_futile + 1] = 0
    return prob_success, 1 - prob_running, expected_n


@pytest.mark.parametrize(
    ("prior", "min_success", "max_futile", "interim", "probabilities", "expected_n"),
    [
        ("uniform", 15, 5, 0.453, [0.051, 0.848], 27.7),
        ("0.8*beta(12,18) + 0.2*uniform", 13, 3, 0.784, [0.177, 0.960], 35.5),
    ],
)
def test_design_with_one_look_matches_reference_values(
    prior, min_success, max_futile, interim, probabilities, expected_n
):
    design = Design(40, above=0.25, prior=prior, looks=[20], futility=0.1)
    assert design.boundaries().to_dicts() == [
        {"n": 20, "futility": max_futile, "success": None},
        {"n": 40, "futility": min_success - 1, "success": min_success},
    ]
    assert design.interim(7, 20) == approx(interim, abs=5e-4)
    table = design.characteristics([0.25, 0.45])
    assert table["prob_success"] == approx(probabilities, abs=5e-4)
    assert table["expected_n"][0] == approx(expected_n, abs=0.05)


@pytest.mark.parametrize(
    ("prior", "false_success"), [("uniform", 0.051), ("0.8*beta(12,18) + 0.2*uniform", 0.177)]
)
def test_report_states_the_false_success_rate(prior, false_success):
    design = Design(40, above=0.25, prior=prior, looks=[20], futility=0.1)
    assert f"it is {false_success:.1%}" in build_report_text(design.report([0.45]))


@pytest.mark.parametrize("options", SEQUENTIAL_OPTIONS)
def test_characteristics_and_assurance_match_simulation(options):
    design = Design(above=0.3, prior="beta(2, 3)", **options)
    rng, study_count = np.random.default_rng(7), 200_000
    rate, tolerance = 0.3 + 1 / np.sqrt(design.n), 2 / np.sqrt(study_count)
    (row,) = design.characteristics(rate).to_dicts()
    expected = row["prob_success"], row["prob_early_stop"], row["expected_n"] / design.n
    simulated = simulate_studies(design, np.full(study_count, rate), rng)
    assert simulated == approx(expected, abs=tolerance)
    simulated_assurance, _, _ = simulate_studies(design, rng.beta(2, 3, study_count), rng)
    assert simulated_assurance == approx(design.assurance(), abs=tolerance)


@pytest.mark.parametrize("options", SEQUENTIAL_OPTIONS)
def test_assurance_under_a_point_mass_equals_the_power_at_that_rate(options):
    design = Design(above=0.3, prior="beta(2, 3)", **options)
    rate = 0.3 + 1 / np.sqrt(design.n)
    (row,) = design.characteristics(rate).to_dicts()
    assert design.assurance(kofn.Point(rate)) == approx(row["prob_success"], abs=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"n": 300, "looks": [1, 100, 101, 250], "futility": 0.05, "efficacy": 0.99},
        {"n": 3000, "looks": [10, 200, 1500, 1501, 2990], "futility": 0.1},
        {"n": 3000, "looks": [10, 200, 1500, 1501, 2990], "efficacy": 0.9},
        {"n": 3000, "looks": [1500]},
    ],
)
def test_characteristics_match_enumeration(options):
    design = Design(above=0.4, **options)
    for rate in (0, 0.1, 0.4, 0.42, 0.47, 0.8, 1):
        prob_success, prob_early_stop, expected_n = enumerate_characteristics(design, rate)
        (row,) = design.characteristics(rate).to_dicts()
        assert row["prob_success"] == approx(prob_success, abs=1e-12)
        assert row["prob_early_stop"] == approx(prob_early_stop, abs=1e-12)
        assert row["expected_n"] == approx(expected_n, rel=1e-11)


def test_early_look_in_a_large_study_matches_a_direct_sum():
    design = Design(10**6, above=0.3, looks=[10], futility=0.1)
    look, end = design.boundaries().to_dicts()
    k, rates = np.arange(look["futility"] + 1, 11), np.array([[0.2], [0.3], [0.301], [0.6]])
    terms = stats.binom.pmf(k, 10, rates) * stats.binom.sf(
        end["success"] - k - 1, 10**6 - 10, rates
    )
    actual = design.characteristics(rates.ravel())["prob_success"]
    assert actual == approx(terms.sum(axis=1), abs=1e-12)


def test_late_look_in_a_large_study_matches_a_direct_sum():
    design = Design(10**6, above=0.3, looks=[400_000], futility=0.2)
    look, end = design.boundaries().to_dicts()
    k = look["futility"] + np.arange(1, 6000)
    later_tails = stats.binom.sf(end["success"] - k - 1, 600_000, 0.301)
    expected = stats.binom.pmf(k, 400_000, 0.301) @ later_tails
    assert design.characteristics(0.301)["prob_success"][0] == approx(expected, abs=1e-9)


def test_futility_and_efficacy_stops_have_separate_probabilities():
    design = Design(40, above=0.25, looks=[20], futility=0.1, efficacy=0.9)
    look, _ = design.boundaries().to_dicts()
    (row,) = design.characteristics(0.35).to_dicts()
    assert row["prob_futility"] == approx(stats.binom.cdf(look["futility"], 20, 0.35))
    assert row["prob_efficacy"] == approx(stats.binom.sf(look["success"] - 1, 20, 0.35))


def test_decision_after_the_last_trial_is_failure_or_success():
    design = Design(40, above=0.25, looks=[20], futility=0.1, efficacy=0.9)
    assert [design.decision(k, 40) for k in (14, 15)] == ["failure", "success"]


def test_decision_continues_before_the_first_look():
    design = Design(40, above=0.25, looks=[20], futility=0.1, efficacy=0.9)
    assert design.decision(0, 19) == "continue"


def test_report_omits_an_assurance_that_exceeds_the_work_limit():
    prior = "0.5*beta(10, 30) + 0.5*beta(20, 30)"
    design = Design(10**6, above=0.25, prior=prior, looks=[100], futility=0.1)
    with raises_code("work-limit"):
        design.assurance()
    assert "assurance" not in build_report_text(design.report())


def test_below_mirrors_above():
    options = {"n": 80, "looks": [20, 50], "futility": 0.1, "efficacy": 0.9}
    above = Design(above=0.25, prior="beta(2, 5)", **options)
    below = Design(below=0.75, prior="beta(5, 2)", **options)
    for name in ("futility", "success"):
        assert (above.boundaries()[name] + below.boundaries()[name]).tolist() == [20, 50, 80]
    for name in ("prob_success", "prob_early_stop", "expected_n"):
        expected = above.characteristics([0.25, 0.4])[name]
        assert below.characteristics([0.75, 0.6])[name] == approx(expected)
    assert below.assurance() == approx(above.assurance())
    assert below.interim(13, 20) == approx(above.interim(7, 20))


def test_design_of_a_million_trials_matches_scipy():
    n = 10**6
    design = Design(n, above=0.5)
    critical_count = design.boundaries()["success"][0]
    k = np.array([critical_count - 1, critical_count])
    prob_before, prob_at = stats.beta.sf(0.5, k + 1, n - k + 1)
    assert prob_before < 0.95 <= prob_at
    expected_power = stats.binom.sf(critical_count - 1, n, 0.501)
    assert design.characteristics(0.501)["prob_success"][0] == approx(expected_power)


def test_assurance_under_a_flat_prior_is_the_fraction_of_counts_that_succeed():
    n = 10**6
    design = Design(n, above=0.5)
    critical_count = design.boundaries()["success"][0]
    assert design.assurance() == approx((n + 1 - critical_count) / (n + 1))


def test_design_of_a_billion_trials_matches_the_normal_approximation():
    design = Design(10**9, above=0.25)
    critical_count = 0.25e9 + stats.norm.ppf(0.95) * np.sqrt(1e9 * 0.25 * 0.75)
    assert design.boundaries()["success"][0] == approx(critical_count, abs=2)
    assert design.characteristics(0.25)["prob_success"][0] == approx(0.05, abs=1e-4)


def test_design_in_which_no_count_succeeds_always_stops_for_futility():
    design = Design(4, above=0.9, looks=[2], futility=0.1)
    assert design.boundaries()["success"].tolist() == [None, None]
    assert design.characteristics(0.99).to_dicts()[0] == approx(
        {"rate": 0.99, "prob_success": 0, "prob_early_stop": 1, "expected_n": 2}
        | {"prob_futility": 1, "prob_efficacy": 0}
    )


def test_design_in_which_no_count_succeeds_has_zero_assurance_and_interim_probability():
    design = Design(4, above=0.9, looks=[2], futility=0.1)
    assert (design.assurance(), design.interim(2, 2)) == (0, 0)


def test_repr_states_that_no_count_can_succeed():
    design = Design(4, above=0.9, looks=[2], futility=0.1)
    assert repr(design).startswith("No count can succeed")


@pytest.mark.parametrize(
    ("seed", "keyword", "prior"),
    [
        (0, "above", "uniform"),
        (1, "above", "0.3*point(0.4) + 0.7*beta(2, 5)"),
        (2, "below", "uniform"),
        (3, "below", "0.3*point(0.4) + 0.7*beta(2, 5)"),
    ],
)
def test_decision_at_a_look_follows_the_predictive_probability(seed, keyword, prior):
    looks = np.random.default_rng(seed).integers(1, 30, 3).tolist()
    design = Design(30, looks=looks, futility=0.1, efficacy=0.9, prior=prior, **{keyword: 0.4})
    for n in looks:
        for k in range(n + 1):
            probability = design.interim(k, n)
            expected = "continue"
            if probability < 0.1:
                expected = "stop for futility"
            elif probability > 0.9:
                expected = "stop for efficacy"
            assert design.decision(k, n) == expected


def test_decision_stops_once_the_result_is_certain():
    assert Design(298, below=0.01).decision(0, 10) == "continue"
    assert Design(298, below=0.01).decision(1, 10) == "stop for futility"
    design = Design(40, above=0.25)  # its critical count is 15
    assert [design.decision(k, 20) for k in (14, 15)] == ["continue", "stop for efficacy"]
    assert [design.decision(k, 30) for k in (4, 5)] == ["stop for futility", "continue"]


def test_decision_stops_after_a_missed_futility_stop():
    design = Design(40, above=0.25, looks=[20], futility=0.1)  # it stops at 5 of 20
    assert [design.decision(k, 22) for k in (5, 6)] == ["stop for futility", "continue"]


def test_design_is_immutable():
    design = Design.smallest(rate=0.45, above=0.25)
    with pytest.raises(AttributeError):
        design.n = 40


def test_copy_replace_recomputes_the_boundaries():
    design = Design.smallest(rate=0.45, above=0.25)
    assert copy.replace(design, n=40).boundaries()["success"].tolist() == [15]


def test_pickle_round_trip_preserves_the_repr():
    design = Design.smallest(rate=0.45, above=0.25)
    assert repr(pickle.loads(pickle.dumps(design))) == repr(design)


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        ({"above": None}, "missing-option", {}),
        ({"below": 0.4}, "conflicting-options", {"fixes": [{"below": None}, {"above": None}]}),
        ({"above": 0}, "out-of-range", {"values": [0]}),
        ({"n": 0}, "out-of-range", {"values": [0]}),
        ({"prior": "point(0)"}, "invalid-prior", {}),
        ({"looks": [50]}, "out-of-range", {"values": [50]}),
        ({"looks": 20}, "invalid-type", {}),
        ({"futility": 0.1}, "missing-option", {"fixes": [{"futility": None, "efficacy": None}]}),
        (
            {"looks": [9], "futility": 0.9, "efficacy": 0.1},
            "conflicting-options",
            {"values": [0.9, 0.1], "fixes": [{"futility": 0.1, "efficacy": 0.9}]},
        ),
        ({"looks": range(1, 10**11)}, "size-limit", {"values": [1001, 1000]}),
        ({"n": 10**6 + 1, "looks": [9]}, "size-limit", {"values": [10**6 + 1, 10**6]}),
        ({"prior": "grid(uniform, 130001)"}, "work-limit", {"values": [4063, 4000]}),
        (
            {"prior": "grid(uniform, 100001)", "looks": range(1, 23)},
            "work-limit",
            {"values": [22, 21]},
        ),
    ],
)
def test_design_raises_on_invalid_options(options, code, expected):
    with raises_code(code, **expected):
        Design(**{"n": 40, "above": 0.2} | options)


def test_interim_raises_on_more_trials_than_the_study_has():
    with raises_code("out-of-range", values=[41, 40]):
        Design(40, above=0.2).interim(3, 41)


def test_characteristics_raises_on_too_many_rates():
    with raises_code("work-limit", values=[2501, 2500]):
        Design(10**6, above=0.2, looks=[1, 2, 3, 4]).characteristics([0.2] * 2501)
