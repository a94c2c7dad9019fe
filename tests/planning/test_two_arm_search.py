import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from kofn import TwoArmDesign
from kofn.core.limits import WORK_BUDGET
from kofn.core.messages import Option
from tests.support import get_diagnostic, raises_code


def find_smallest(**options):
    return TwoArmDesign.smallest(**{"baseline_rate": 0.1, "rate": 0.11} | options)


def test_smallest_matches_sizes_enumerated_with_scipy():
    assert find_smallest(baseline_rate=0.2, rate=0.5).n == 31
    assert 11600 < find_smallest().n < 11700


@pytest.mark.parametrize(
    ("baseline_rate", "rate", "allocation", "max_false_success", "options"),
    [
        (0.3, 0.52, 1, 0.1, {}),
        (0.5, 0.3, 2, 0.05, {"below": 0}),
        (0.8, 0.85, 0.5, 0.1, {"above": -0.1, "certainty": 0.9}),
        (0.25, 0.45, 1, 0.1, {"baseline_prior": "beta(11, 32)"}),
    ],
)
def test_smallest_matches_a_linear_scan(
    baseline_rate, rate, allocation, max_false_success, options
):
    rates = [rate, baseline_rate + options.get("above", 0)]
    for size in range(1, 100):
        n, baseline_n = round(size * max(allocation, 1)), round(size / min(allocation, 1))
        design = TwoArmDesign(n, baseline_n=baseline_n, **options)
        power, false_success = design.characteristics(baseline_rate, rates)["prob_success"]
        if power >= 0.8 and false_success <= max_false_success:
            break
    smallest = TwoArmDesign.smallest(
        baseline_rate=baseline_rate,
        rate=rate,
        allocation=allocation,
        false_success=max_false_success,
        **options,
    )
    assert (smallest.n, smallest.baseline_n) == (n, baseline_n)


def test_smallest_of_millions_matches_the_normal_approximation():
    design = find_smallest(rate=0.1005)
    variance = 0.1 * 0.9 + 0.1005 * 0.8995
    assert design.n == approx(stats.norm.ppf([0.95, 0.8]).sum() ** 2 * variance / 25e-8, rel=0.01)
    assert design.characteristics(0.1, 0.1005)["prob_success"][0] >= 0.8


def test_search_that_exceeds_its_budget_reports_the_last_size(monkeypatch):
    monkeypatch.setattr("kofn.planning.two_arm_search._NEAR_MISS_COST", WORK_BUDGET / 10)
    flat_mixture = "0.5*beta(1, 2) + 0.5*beta(2, 1)"
    with raises_code("work-limit") as caught:
        find_smallest(baseline_rate=0.24, rate=0.42, false_success=0.047, prior=flat_mixture)
    (last_n,) = get_diagnostic(caught.value, "work-limit").values
    for n in range(last_n - 4, last_n + 1):
        power, false_success = TwoArmDesign(n).characteristics(0.24, [0.42, 0.24])["prob_success"]
        assert power > 0.79
        assert false_success > 0.047


def test_failed_search_suggests_the_certainty_that_matches_false_success():
    with raises_code("size-not-found") as caught:
        find_smallest(false_success=0.01)
    message = get_diagnostic(caught.value, "size-not-found").message
    assert "--certainty 0.99" in message.render(Option.to_flag)


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        (
            {"rate": 0.09},
            "rate-misses-threshold",
            {"values": [0.09, 0.1], "fixes": [{"above": None, "below": 0}]},
        ),
        (
            {"above": 0.1, "relative": True},
            "rate-misses-threshold",
            {"values": [0.11, 0.11], "fixes": []},
        ),
        ({"rate": 0.100001}, "size-not-found", {"values": [10**8]}),
        (
            {"baseline_rate": 0.05, "rate": 0.1, "relative": True},
            "missing-option",
            {"fixes": [{"relative": None, "rate": 0.055}, {"relative": None, "rate": 0.1}]},
        ),
        ({"allocation": 0}, "out-of-range", {"values": [0]}),
        ({"allocation": 1001}, "out-of-range", {"values": [1001]}),
        (
            {"prior": "uniform(0, 0.1)", "baseline_prior": "uniform(0.1, 1)"},
            "prior-excludes-success",
            {"values": [0.1]},
        ),
        ({"prior": "grid(uniform, 10001)"}, "work-limit", {"values": [626, 133]}),
    ],
)
def test_smallest_raises_on_invalid_or_unattainable_options(options, code, expected):
    with raises_code(code, **expected):
        find_smallest(**options)
