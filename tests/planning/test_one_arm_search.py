import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import Design
from tests.planning.helpers import build_report_text
from tests.support import raises_code


def test_power_can_fall_just_above_the_smallest_size():
    designs = [Design(n, above=0.25) for n in (31, 32, 33)]
    powers = [design.characteristics(0.45)["prob_success"][0] for design in designs]
    assert powers == approx([0.811, 0.849, 0.794], abs=5e-4)


def test_report_names_a_larger_size_that_fails_the_target():
    report = Design.smallest(rate=0.45, above=0.25).report()
    assert "such as 33, do worse" in build_report_text(report)


@pytest.mark.parametrize(
    ("threshold", "rate", "shapes", "max_false_success"),
    [
        (0.25, 0.45, (1, 1), 0.1),
        (0.01, 0.05, (1, 1), 0.1),
        (0.5, 0.56, (8, 4), 0.1),
        (0.9, 0.97, (1, 1), 0.04),
    ],
)
def test_smallest_matches_a_linear_scan(threshold, rate, shapes, max_false_success):
    a, b = shapes
    for n in range(1, 1000):
        k = np.arange(n + 1)
        critical_count = (stats.beta.sf(threshold, k + a, n - k + b) < 0.95).sum()
        power, false_success = stats.binom.sf(critical_count - 1, n, [rate, threshold])
        if power >= 0.8 and false_success <= max_false_success:
            break
    design = Design.smallest(
        rate=rate, above=threshold, prior=kofn.Beta(a, b), false_success=max_false_success
    )
    mirrored = Design.smallest(
        rate=1 - rate, below=1 - threshold, prior=kofn.Beta(b, a), false_success=max_false_success
    )
    assert design.n == n
    assert mirrored.n == n


def test_smallest_for_a_very_rare_event_matches_the_closed_form():
    # With no events under a flat prior, P(p < t) is 1 − (1 − t)^(n + 1).
    expected_n = int(np.ceil(np.log(0.05) / np.log1p(-1e-6))) - 1
    assert Design.smallest(below=1e-6, rate=0).n == expected_n


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        (
            {"rate": 0.2, "above": 0.25},
            "rate-misses-threshold",
            {"values": [0.2, 0.25], "fixes": [{"above": None, "below": 0.25}]},
        ),
        ({"rate": 0.25, "above": 0.25}, "rate-misses-threshold", {"fixes": []}),
        (
            {"rate": 0.6, "above": 0.5, "prior": "uniform(0, 0.5)"},
            "prior-excludes-success",
            {"values": [0.5]},
        ),
        ({"rate": 0.500001, "above": 0.5}, "size-not-found", {"values": [10**8]}),
        (
            {"rate": 0.252, "above": 0.25, "prior": "beta(30,10)", "false_success": 0.05},
            "size-not-found",
            {},
        ),
        (
            {"rate": 0.2501, "above": 0.25, "prior": "grid(uniform, 9600)"},
            "work-limit",
            {"values": [556**2]},
        ),
    ],
)
def test_smallest_raises_on_an_unattainable_target(options, code, expected):
    with raises_code(code, **expected):
        Design.smallest(**options)
