"""Edge cases of updates, chains of updates and truncation."""

import math
import pickle

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import kofn
from kofn import Beta, Discrete, Mixture, Uniform
from tests.support import get_codes, raises_code


def test_update_with_no_trials_returns_the_prior():
    posterior = kofn.LogitNormal(0, 1).update(0, 0)
    assert (posterior.log_evidence, posterior.conflict, posterior.likelihood.interval()) == (
        0,
        1,
        (0, 1),
    )
    assert math.isnan(posterior.likelihood.mle)
    assert posterior.std() == approx(posterior.prior.std(), rel=1e-12, abs=0)
    assert posterior.predict(0).table().to_dicts() == [{"k": 0, "probability": 1}]


def test_counts_may_be_numpy_integers_or_whole_floats_and_are_not_reduced():
    posterior = Uniform().update(np.int8(6), 8.0)
    assert posterior.distribution == Beta(7, 3) != Uniform().update(3, 4).distribution
    assert type(posterior.likelihood.n) is int


def test_point_masses_at_0_and_1_update_exactly():
    prior = kofn.prior("0.25*point(0) + 0.25*point(1) + 0.5*uniform")
    assert prior.update(5, 5).pmf([0, 1]) == approx([0, 0.75])
    assert prior.update(2, 5).distribution.weights.tolist() == [0, 0, 1]
    assert prior.update(2, 5).mode() == approx(0.4)
    assert prior.ppf([0, 0.25, 0.5, 0.75, 1]) == approx([0, 0, 0.5, 1, 1])


def test_zero_weight_stays_zero():
    assert Discrete([0.2, 0.9], [1, 0]).update(90, 100).distribution.weights.tolist() == [1, 0]
    assert Mixture(["point(0.2)", "uniform"], [1, 0]).update(90, 100).mean() == 0.2


def test_underflowed_weight_recovers_after_more_data():
    underflowed = Discrete([0.2, 0.8]).update(0, 5000).distribution
    assert underflowed.weights.tolist() == [1, 0]
    for distribution in (underflowed, kofn.prior(str(underflowed))):
        assert distribution.update(5000, 5000).mean() == approx(0.5)


@pytest.mark.parametrize(
    ("text", "k", "n", "contradicts"),
    [
        ("uniform", 3, 10**9, False),
        ("beta(10, 10)", 7, 10, False),
        ("beta(10, 10)", 100, 1000, True),
        ("0.5*beta(200, 800) + 0.5*beta(800, 200)", 50, 100, True),
    ],
)
def test_conflict_is_noted_only_when_the_data_contradict_the_prior(text, k, n, contradicts):
    expected_codes = ["prior-conflict"] if contradicts else []
    assert get_codes(kofn.prior(text).update(k, n).summary()) == expected_codes


def test_chained_posterior_refers_to_its_last_update():
    first = kofn.TruncNormal(0.4, 0.2).update(3, 4)
    second = first.update(1, 6)
    assert (second.prior, second.likelihood) == (first, kofn.Likelihood(1, 6))
    assert math.exp(second.log_evidence) == approx(first.predict(6).pmf(1))
    assert str(second) == "posterior(truncnormal(0.4, 0.2), 4, 10)"


def test_long_chain_pickles_without_recursion():
    distribution = kofn.LogitNormal(0, 1)
    for step in range(5000):
        distribution = distribution.update(int(step % 3 == 0), 1)
    assert (
        pickle.loads(pickle.dumps(distribution)).mean()
        == kofn.LogitNormal(0, 1).update(1667, 5000).mean()
    )


def test_bayes_table_is_exact_when_every_likelihood_underflows():
    table = kofn.prior("point(0.5) + point(0.5) + point(1)").update(0, 10**12 - 1).table()
    assert table["posterior"] == approx([0.5, 0.5, 0])


def test_bayes_table_of_a_smooth_prior_has_one_row_and_a_note():
    table = Beta(2, 3).update(1, 2).table()
    assert (table["posterior"].tolist(), get_codes(table)) == ([1], ["smooth-prior"])


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: Uniform().update(11, 10), "successes-exceed-trials", {"values": [11, 10]}),
        (lambda: Uniform().update(-1, 10), "out-of-range", {"values": [-1]}),
        (lambda: Uniform().update(0.7, 10), "fractional-count", {"values": [0.7]}),
        (lambda: Uniform().update(math.nan, 10), "invalid-type", {}),
        (lambda: Uniform().update("7", 10), "invalid-type", {}),
        (lambda: Uniform().update([1, 2], [3, 4]), "invalid-type", {}),
        (lambda: Uniform().update(1, 10**12 + 1), "out-of-range", {"values": [10**12 + 1]}),
        (
            lambda: Uniform().update(1, 10**12).update(1, 1),
            "out-of-range",
            {"values": [10**12 + 1]},
        ),
        (lambda: Discrete([0, 1]).update(1, 2), "impossible-data", {"values": [1, 2]}),
        (lambda: Discrete([0, 1]).update(1, 1).update(0, 1), "impossible-data", {"values": [0, 1]}),
        (lambda: Uniform(0, 0.2).truncate(0.5, 1), "no-prior-mass", {"values": [0.5, 1]}),
        (lambda: Uniform().truncate(0.5, 0.5), "no-prior-mass", {"values": [0.5, 0.5]}),
        (lambda: Uniform().truncate(0.6, 0.2), "empty-range", {"values": [0.6, 0.2]}),
    ],
)
def test_invalid_update_or_truncation_raises(call, code, expected):
    with raises_code(code, **expected):
        call()
