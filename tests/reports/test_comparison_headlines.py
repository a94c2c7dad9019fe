"""The headline of a comparison claims no more than the data show."""

import re

import numpy as np
import pytest

import kofn
from tests.support import get_codes, raises_code

WINNER_PATTERN = re.compile(r"is (?:almost certainly|very probably|probably) (?:better|best)")
DIFFERENCE_PATTERN = re.compile(
    r"about ([\d.]+)%, against ([\d.]+)% for [^:]+: ([\d.]+) points (more|less) \([^)]+\)"
    r"(?:, a (?:lift|relative reduction) of ([\d.]+)%)?"
)
IGNORED = "default-prior-sensitivity"
DIVERGENT_STRATA = kofn.Counts(
    [1000, 1100, 3000, 3900],
    10_000,
    labels={"sex": ["m", "m", "f", "f"], "arm": ["control", "new"] * 2},
    within="sex",
)


def get_text(comparison):
    return " ".join(str(comparison).split())


def get_rounding_error(text):
    return 0.5 * 10 ** -len(text.partition(".")[2])


@pytest.mark.parametrize(
    ("successes", "certainty", "has_winner"),
    [
        (62, None, False),  # by the normal approximation, the probability is 0.885
        (66, None, False),  # 0.943
        (67, None, True),  # 0.953
        (66, 0.9, True),
        (67, 0.99, False),
        (76, 0.99, True),  # 0.993
    ],
)
def test_winner_needs_95_percent_or_certainty(successes, certainty, has_winner):
    for k in ([50, successes], [successes, 50]):
        text = get_text(kofn.compare(kofn.Counts(k, 500), certainty=certainty))
        assert bool(WINNER_PATTERN.search(text)) == has_winner
        assert (f"no clear winner yet: group {np.argmax(k) + 1} leads" in text) != has_winner


def test_arm_whose_verdict_is_withheld_is_no_winner():
    result = kofn.compare(kofn.Counts([20, 0], [1000, 0]), certainty=0.95, ignore=IGNORED)
    assert result.prob_best["group 2"] > 0.95
    assert not WINNER_PATTERN.search(get_text(result))


def test_tie_names_all_the_equal_arms(run_cli):
    assert "a tie between a, b and c (33% chance each" in run_cli("compare a=5/10 b=5/10 c=5/10")


def test_probability_is_labelled_and_skewed_rates_are_omitted(run_cli):
    """The means, 11.8% and 28.3%, are 16.6 points apart, but the median difference is 17.3."""
    text = run_cli("compare a=16/58 b=1/15 c=2/20 --lower-is-better --percent")
    assert text.startswith(
        "There is no clear winner yet: b leads (58% chance of having the lowest rate). "
        "Against a, the rate of b is 17.3 points less"
    )


def test_numbers_in_one_sentence_agree_to_their_rounding(run_cli):
    generator, checked_count = np.random.default_rng(0), 0
    for index in range(24):
        n = (10 ** generator.uniform(1, 4, 2)).astype(int)
        k = generator.binomial(n, generator.uniform(0.1, 0.5, 2))
        flags = "--prior uniform --percent" + " --lower-is-better" * (index % 2)
        text = run_cli(f"compare a={k[0]}/{n[0]} b={k[1]}/{n[1]} {flags}")
        for *numbers, direction, lift in DIFFERENCE_PATTERN.findall(text):
            leader, other, difference = map(float, numbers)
            errors = list(map(get_rounding_error, numbers))
            sign = 1 if direction == "more" else -1
            assert leader - other == pytest.approx(sign * difference, abs=sum(errors))
            if lift:
                error = 100 * ((leader + errors[0]) / (other - errors[1]) - leader / other)
                tolerance = error + get_rounding_error(lift)
                assert 100 * abs(leader / other - 1) == pytest.approx(float(lift), abs=tolerance)
            checked_count += 1
    assert checked_count >= 8


@pytest.mark.parametrize("certainty", [None, 0.95])
def test_headline_on_heterogeneous_fixed_strata_is_limited_to_them(certainty):
    result = kofn.compare(DIVERGENT_STRATA, certainty=certainty)
    assert "heterogeneous-strata" in get_codes(result)
    assert get_text(result).startswith("For these strata of sex, new ")
    sampled = kofn.compare(DIVERGENT_STRATA, certainty=certainty, strata_model="sampled")
    assert "these strata" not in get_text(sampled)
    widths = [np.ptp(item.difference().interval()) for item in (result, sampled)]
    assert widths[1] > 3 * widths[0]


@pytest.mark.parametrize(("option", "model"), [("auto", "fixed"), ("sampled", "sampled")])
def test_report_names_the_strata_model(option, model, run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("arm,site,k\na,x,5\nb,x,7\na,y,9\nb,y,12\n")
    columns = "--successes k --out-of 30 --by arm --within site"
    run_cli(f"compare t.csv {columns} --strata-model {option} --out r.html")
    assert f"The strata are {model}" in (tmp_path / "r.html").read_text()


def test_invalid_strata_model_raises():
    with raises_code("invalid-choice"):
        kofn.compare(DIVERGENT_STRATA, strata_model="random")
