import json
import pickle
import shlex

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import TwoArmDesign
from kofn.cli import main
from tests.planning.helpers import PRIORS, is_success_by_compare
from tests.support import raises_code


def draw_rule_options(rng):
    """Return random priors, threshold and certainty, as keywords of `TwoArmDesign`."""
    return {
        "prior": str(rng.choice(PRIORS)),
        "baseline_prior": str(rng.choice(PRIORS)),
        "relative": bool(rng.integers(2)),
        "certainty": rng.choice([0.6, 0.8, 0.95]),
        str(rng.choice(["above", "below"])): rng.choice([0, 0, 0.1, -0.1]),
    }


@pytest.mark.parametrize(
    ("options", "critical_counts", "probabilities"),
    [
        ({}, [4, 5, 7, 8, 10, 11], [0.04927474, 0.81872516, 0.05571273]),
        (
            {"baseline_n": 6, "prior": "beta(0.5,1)", "baseline_prior": "beta(11,32)"},
            [10, 11, 12, 12, 13, 13, 14],
            [0.02048784, 0.92010328, 0.54095927],
        ),
        (
            {"baseline_n": 6, "prior": "beta(0.5,1)", "baseline_prior": PRIORS[2]},
            [10, 11, 13, 16, 21, 24, None],
            [0.01794850, 0.78782957, 0.20361917],
        ),
    ],
)
def test_small_designs_match_values_enumerated_with_scipy(options, critical_counts, probabilities):
    design = TwoArmDesign(24, **options)
    assert design.boundaries()["success"].tolist()[: len(critical_counts)] == critical_counts
    table = design.characteristics([0.25, 0.25, 0.5], [0.25, 0.6, 0.5])
    assert table["prob_success"] == approx(probabilities, abs=5e-9)


def test_characteristics_has_columns_for_both_rates_and_the_probability():
    table = TwoArmDesign(24).characteristics([0.25, 0.25, 0.5], [0.25, 0.6, 0.5])
    assert table.columns == ("baseline_rate", "rate", "prob_success")


def test_boundary_is_none_where_no_count_succeeds():
    assert TwoArmDesign(24).boundaries()["success"].tolist()[20:] == [24] + [None] * 4


def test_larger_designs_match_values_enumerated_with_scipy():
    non_inferiority = TwoArmDesign(100, above=-0.1, certainty=0.975)
    table = non_inferiority.characteristics([0.25, 0.25, 0.5], [0.25, 0.6, 0.5])
    assert table["prob_success"] == approx([0.380847, 0.999999, 0.310365], abs=5e-7)
    powers = [TwoArmDesign(n).characteristics(0.1, 0.11)["prob_success"][0] for n in (11600, 11700)]
    assert powers == approx([0.79957, 0.80245], abs=5e-6)


def make_rbest_priors():
    """Return the historical and robust priors of "Getting started with RBesT (binary)"."""
    historical = kofn.prior(
        "0.4612914*beta(33.9513487, 103.0146367) + 0.1917812*beta(19.4400089, 41.5205219)"
        "+ 0.1893896*beta(12.269231, 55.9202833) + 0.1575378*beta(2.2521243, 5.4812202)"
    )
    return historical, kofn.Mixture([historical, "uniform"], [0.8, 0.2])


def test_detectable_differences_match_rbest_vignette():
    historical, robust = make_rbest_priors()
    baseline_rate = historical.mean()
    design_by_difference = {
        0.302: TwoArmDesign(24, baseline_n=6, prior="beta(0.5,1)", baseline_prior=historical),
        0.368: TwoArmDesign(24, baseline_n=6, prior="beta(0.5,1)", baseline_prior=robust),
        0.341: TwoArmDesign(24),
        0.529: TwoArmDesign(24, baseline_n=6),
    }
    for difference, design in design_by_difference.items():
        rates = baseline_rate + difference + np.array([-6e-4, 6e-4])
        power_below, power_above = design.characteristics(baseline_rate, rates)["prob_success"]
        assert power_below < 0.8 < power_above


def test_final_analysis_matches_rbest_vignette():
    _, robust = make_rbest_priors()
    final_analysis = kofn.compare([robust.update(1, 6), kofn.Beta(0.5, 1).update(14, 24)])
    assert final_analysis.difference().sf(0) == approx(0.9917197, abs=5e-8)


@pytest.mark.parametrize("seed", range(12))
def test_boundaries_power_and_assurance_match_enumeration_with_compare(seed):
    rng = np.random.default_rng(seed)
    n, baseline_n = rng.integers(1, 8, 2).tolist()
    design = TwoArmDesign(n, baseline_n=baseline_n, **draw_rule_options(rng))
    counts, baseline_counts = np.arange(n + 1), np.arange(baseline_n + 1)
    is_success = np.array(
        [[is_success_by_compare(design, j, k) for k in counts] for j in baseline_counts]
    )

    select_boundary = min if design.below is None else max
    expected_boundary = [select_boundary(counts[row], default=None) for row in is_success]
    assert design.boundaries()["success"].tolist() == expected_boundary

    for baseline_rate, rate in [rng.random(2), (0, 1), (1, 0)]:
        baseline_pmf = stats.binom.pmf(baseline_counts, baseline_n, baseline_rate)
        expected = baseline_pmf @ is_success @ stats.binom.pmf(counts, n, rate)
        actual = design.characteristics(baseline_rate, rate)["prob_success"][0]
        assert actual == approx(expected, abs=1e-13)

    success_by_count = design.baseline_prior.predict(baseline_n).pmf(baseline_counts) @ is_success
    expected = success_by_count @ design.prior.predict(n).pmf(counts)
    assert design.assurance() == approx(expected, abs=1e-10)
    expected = success_by_count @ stats.betabinom.pmf(counts, n, 2, 3)
    assert design.assurance(belief="beta(2, 3)") == approx(expected, abs=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_interpolated_boundaries_match_compare(seed):
    rng = np.random.default_rng(100 + seed)
    n = int(10 ** rng.uniform(2.5, 7))
    design = TwoArmDesign(n, baseline_n=int(n * rng.uniform(0.3, 3)), **draw_rule_options(rng))
    counts = round(0.3 * design.baseline_n) + np.arange(-20, min(int(3 * n**0.5), n // 6))
    rows = design._compute_boundaries_at(counts).to_dicts()
    best_k, worse_step = (n, -1) if design.below is None else (0, 1)
    for index in rng.integers(len(rows), size=6):
        baseline_k, k = rows[index].values()
        if k is None:
            assert not is_success_by_compare(design, baseline_k, best_k)
            continue
        assert is_success_by_compare(design, baseline_k, k)
        if 0 <= k + worse_step <= n:
            assert not is_success_by_compare(design, baseline_k, k + worse_step)


def test_characteristics_broadcasts_rates():
    table = TwoArmDesign(3000).characteristics([[0.1], [0.9]], [0.12, 0.92])
    assert table["baseline_rate"].tolist() == [0.1, 0.1, 0.9, 0.9]


def test_assurance_of_a_pickled_design_under_point_masses_equals_the_power():
    design = TwoArmDesign(3000)
    table = design.characteristics([[0.1], [0.9]], [0.12, 0.92])
    restored = pickle.loads(pickle.dumps(design))
    for row in table.to_dicts():
        assurance = restored.assurance(kofn.Point(row["baseline_rate"]), kofn.Point(row["rate"]))
        assert assurance == approx(row["prob_success"], abs=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"below": -0.1, "relative": True, "certainty": 0.8},
        {"above": -0.05, "baseline_prior": "0.8*beta(11,32) + 0.2*uniform"},
    ],
)
def test_command_in_the_report_applies_the_design_rule(options, capsys):
    """The arms are so unequal that `compare` raises unless the command names the flat prior."""
    design = TwoArmDesign(5, baseline_n=4000, **options)
    (template,) = (fact.text for fact in design.report(0.5).facts if fact.name == "To decide")
    for baseline_k, k in [(20, 0), (20, 1), (2000, 1), (2000, 2), (2000, 4), (2000, 5)]:
        command = template.replace("=K/", f"={baseline_k}/", 1).replace("=K/", f"={k}/")
        assert main([*shlex.split(command)[1:], "--json"]) == 0
        verdict = json.loads(capsys.readouterr().out)[1]["verdict"]
        assert (verdict == "pass") == is_success_by_compare(design, baseline_k, k)


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        ({"looks": [20]}, "conflicting-options", {"fixes": [{"looks": None}]}),
        (
            {"above": 0, "below": 0.1},
            "conflicting-options",
            {"fixes": [{"below": None}, {"above": None}]},
        ),
        ({"above": 5}, "out-of-range", {"values": [5]}),
        ({"below": -1, "relative": True}, "out-of-range", {"values": [-1]}),
        ({"relative": True}, "missing-option", {"fixes": [{"relative": None}]}),
        ({"baseline_n": 0}, "out-of-range", {"values": [0]}),
        ({"n": 10**9}, "size-limit", {"values": [10**9, 10**8]}),
    ],
)
def test_design_raises_on_invalid_options(options, code, expected):
    with raises_code(code, **expected):
        TwoArmDesign(**{"n": 40} | options)


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda design: design.characteristics([0.1, 0.2], [0.1, 0.2, 0.3]), "shape-mismatch", {}),
        (lambda design: design.characteristics(10, 0.2), "out-of-range", {"values": [10]}),
        (lambda design: design.report(per_day=0), "out-of-range", {"values": [0]}),
    ],
)
def test_methods_raise_on_invalid_arguments(call, code, expected):
    with raises_code(code, **expected):
        call(TwoArmDesign(40))


def test_boundaries_raises_on_too_large_a_baseline():
    with raises_code("size-limit", values=[10**8, 10**7]):
        TwoArmDesign(10**8).boundaries()


def test_characteristics_raises_on_too_many_pairs_of_rates():
    with raises_code("work-limit", values=[6000, 5382]):
        TwoArmDesign(10**6).characteristics(0.2, [0.2] * 6000)


def test_characteristics_raises_on_a_prior_of_too_many_parts():
    with raises_code("work-limit", values=[290, 42]):
        TwoArmDesign(1000, prior="grid(uniform, 100001)").characteristics(0.5, 0.5)


def test_characteristics_raises_on_too_many_distinct_baseline_rates():
    with raises_code("work-limit") as caught:
        TwoArmDesign(10**8).characteristics(np.linspace(0.1, 0.9, 300), 0.5)
    assert caught.value.diagnostics[0].values[1] == 10**7


def test_assurance_raises_on_too_many_predictive_probabilities():
    with raises_code("work-limit", values=[approx(10**8), 10**7]):
        TwoArmDesign(10**8).assurance()
