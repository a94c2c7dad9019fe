import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import Counts, compare
from tests.inference.datasets import make_arm_counts
from tests.support import get_codes, get_fix_options, raises_code

RARE_EVENTS = make_arm_counts(control=(200, 40000), B=(240, 40000), C=(0, 40))


def test_compare_raises_if_the_default_prior_picks_the_winner(compare_counts):
    with raises_code("default-prior-sensitivity") as caught:
        compare_counts(RARE_EVENTS)
    (diagnostic,) = caught.value.diagnostics
    assert diagnostic.values == ("C", approx(0.78, abs=0.005), approx(0.27, abs=0.005))
    pooled_options, flat_options = get_fix_options(diagnostic)
    assert flat_options == {"prior": "uniform"}
    assert kofn.prior(pooled_options["prior"])._beta_shapes == (1, approx(80040 / 440 - 1, abs=0.5))
    result = compare(RARE_EVENTS, **pooled_options)
    assert result.prob_best["B"] > 0.7
    assert get_codes(result) == ["unequal-split"]


def test_a_named_flat_prior_is_not_checked():
    result = compare(RARE_EVENTS, prior="uniform")
    assert result.prob_best["C"] == approx(0.78, abs=0.005)
    assert get_codes(result) == ["unequal-split"]
    posteriors = kofn.estimate(RARE_EVENTS, prior="uniform").posteriors
    assert compare(posteriors).prob_best == result.prob_best
    assert compare(dict(result.arms)).prob_best == result.prob_best


@pytest.mark.parametrize("seed", range(25))
def test_the_check_fails_exactly_when_prob_best_changes_by_over_a_fifth(seed):
    rng = np.random.default_rng(seed)
    n = np.exp(rng.uniform(2, 9, 3)).astype(int)
    k = rng.binomial(n, rng.choice([0.01, 0.1, 0.5, 0.99]))
    odds = max(k.sum(), 0.5) / max((n - k).sum(), 0.5)
    flat_prob_best, pooled_prob_best = (
        np.array(list(compare(Counts(k, n), prior=prior).prob_best.values()))
        for prior in ("uniform", kofn.Beta(max(odds, 1), max(1 / odds, 1)))
    )
    if abs(flat_prob_best - pooled_prob_best).max() > 0.2:
        with raises_code("default-prior-sensitivity"):
            compare(Counts(k, n))
    else:
        assert list(compare(Counts(k, n)).prob_best.values()) == approx(flat_prob_best)
