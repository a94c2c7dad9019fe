import numpy as np
import pytest

from kofn import Design, TwoArmDesign
from kofn.planning.rule import ArmCounts, StoppingRule


@pytest.mark.parametrize(("above", "below"), [(0.3, None), (None, 0.3)])
def test_fixed_comparator_equals_a_baseline_with_a_point_prior(above, below):
    sizes = np.array([1, 10, 75, 400])
    one_arm = StoppingRule.from_one_arm_keywords("beta(2, 3)", above, below, 0.9)
    margins = (0, None) if below is None else (None, 0)
    two_arm = StoppingRule.from_two_arm_keywords("beta(2, 3)", "point(0.3)", *margins, False, 0.9)
    no_trials = ArmCounts(np.zeros(len(sizes), dtype=int), 0)
    expected = one_arm.find_critical_counts(sizes).tolist()
    assert two_arm.find_critical_counts(sizes, no_trials).tolist() == expected


def test_one_batch_of_one_arm_analyses_matches_a_design_for_each():
    sizes = [20, 40, 1000]
    rule = StoppingRule.from_one_arm_keywords("jeffreys", 0.25, None, 0.95)
    expected = [Design(n, above=0.25, prior="jeffreys").boundaries()["success"][0] for n in sizes]
    assert rule.find_critical_counts(np.array(sizes)).tolist() == expected


def test_one_batch_of_two_arm_analyses_matches_a_design_for_each():
    sizes, baseline_sizes, baseline_counts = [20, 40, 90], [10, 40, 30], [2, 11, 7]
    rule = StoppingRule.from_two_arm_keywords("uniform", None, None, None, False, 0.95)
    expected = [
        TwoArmDesign(n, baseline_n=baseline_n).boundaries()["success"][count]
        for n, baseline_n, count in zip(sizes, baseline_sizes, baseline_counts, strict=True)
    ]
    baseline = ArmCounts(np.array(baseline_counts), np.array(baseline_sizes))
    assert rule.find_critical_counts(np.array(sizes), baseline).tolist() == expected
