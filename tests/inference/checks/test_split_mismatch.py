"""The `split` option of `compare`, and the test of the arms' sizes."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from kofn import Counts, compare, estimate, tally
from kofn.cli import main
from tests.support import get_codes, get_diagnostic, get_fix_options, raises_code

NAMES = ["control", "new", "third"]
BROKEN = Counts([2125, 2144], [20981, 19607], labels={"arm": NAMES[:2]})
OBSERVED = {"split": "observed"}


def make_counts(sizes, **options):
    return Counts(np.array(sizes) // 10, sizes, labels={"arm": NAMES[: len(sizes)]}, **options)


def make_log(user_counts, events_per_user):
    """Make a log with a row for each event. Outcomes are independent of the user."""
    sizes = np.repeat(events_per_user, user_counts)
    arms = np.repeat(np.repeat(NAMES[:2], user_counts), sizes)
    outcomes = np.random.default_rng(0).random(len(arms)) < 0.2
    return pl.DataFrame(
        {"arm": arms, "user_id": np.arange(len(sizes)).repeat(sizes), "y": outcomes}
    )


def test_broken_split_leads_the_report_and_leaves_the_verdict_undecided():
    for arms in (BROKEN, estimate(BROKEN), estimate(BROKEN).posteriors):
        result = compare(arms, certainty=0.95)
        assert result.table()["verdict"].tolist() == [None, "undecided"]
        (note,) = result.report().diagnostics
        assert (note.code, note.values) == ("unequal-split", (20981, 19607))
        assert get_fix_options(note) == [OBSERVED]
    assert f"p = {stats.chisquare(BROKEN.n).pvalue:.1e}" in note.message
    for text in (str(result), str(compare(BROKEN))):
        assert text.startswith("The split is too uneven")
        assert "no clear winner" in text
        assert "Choosing" not in text


@pytest.mark.parametrize("options", [OBSERVED, {"ignore": "unequal-split"}])
def test_accepted_split_restores_the_verdict(options):
    result = compare(BROKEN, certainty=0.95, **options)
    assert result.table()["verdict"].tolist() == [None, "pass"]
    assert result.prob_best == compare(BROKEN).prob_best


@pytest.mark.parametrize("gate", ["--require-pass", "--require-no-fail"])
def test_gate_raises_on_broken_split(gate, capsys):
    command = ["compare", "control=2125/20981", "new=2144/19607", "--certainty", ".95", gate]
    assert main(command) == 2
    assert "--split" in capsys.readouterr().err
    assert main([*command, "--split", "observed"]) == 0


@pytest.mark.parametrize(("smaller_size", "verdict"), [(8000, "undecided"), (7999, "pass")])
def test_verdict_is_withheld_only_within_a_factor_of_1_25(smaller_size, verdict):
    result = compare(Counts([1000, 1200], [10000, smaller_size]), certainty=0.95)
    assert (get_codes(result), result.table()["verdict"][1]) == (["unequal-split"], verdict)


@pytest.mark.parametrize(
    ("sizes", "shares"),
    [
        ([18050, 1950], [90, 10]),
        ([20100, 9900], [2, 1]),
        ([8950, 9050, 2010], [45, 45, 10]),
        ([98950, 1050], [99, 1]),
        ([63000, 37000], None),
        ([5000, 0], None),
    ],
)
def test_round_shares_are_offered_if_they_fit(sizes, shares):
    note = get_diagnostic(compare(make_counts(sizes), prior="uniform"), "unequal-split")
    texts = tuple(f"{name}={share}" for name, share in zip(NAMES, shares or [], strict=False))
    assert get_fix_options(note) == ([{"split": texts}, OBSERVED] if shares else [OBSERVED])


@pytest.mark.parametrize(
    "split",
    [{"new": 1, "control": 9}, ["control=90%", "new=10%"], ("control=0.9", "new=1/10")],
)
def test_stated_shares_take_any_scale(split):
    assert get_codes(compare(make_counts([18050, 1950]), split=split)) == []
    with raises_code("split-mismatch", values=[18300, 1700]):
        compare(make_counts([18300, 1700]), split=split)


def test_stated_split_raises_where_pearson_test_rejects():
    generator, outcomes = np.random.default_rng(0), set()
    for _ in range(40):
        shares = generator.dirichlet([20, 20, 20])
        sizes = generator.multinomial(600, generator.dirichlet(200 * shares))
        is_rejected = stats.chisquare(sizes, 600 * shares).pvalue < 0.001
        split = dict(zip(NAMES, shares, strict=True))
        result = compare(make_counts(sizes), split=split, ignore="split-mismatch")
        assert get_codes(result) == ["check-ignored"] * int(is_rejected)
        outcomes.add(is_rejected)
    assert len(outcomes) == 2


def test_tiny_expected_size_needs_the_exact_test_too():
    """Pearson's p for 2 of 20 at 1% is 5e-5, but the binomial tail is 0.017."""
    options = {"split": {"control": 99, "new": 1}, "prior": "uniform"}
    assert get_codes(compare(make_counts([18, 2]), **options)) == []
    with raises_code("split-mismatch"):
        compare(make_counts([14, 6]), **options)


@pytest.mark.parametrize(
    ("split", "code"),
    [
        ("even", "invalid-choice"),
        (["equal", "new=1"], "invalid-choice"),
        ([90, 10], "invalid-type"),
        (0.5, "invalid-type"),
        ("control=90", "missing-option"),
        (["control=90", "old=10"], "unknown-arm"),
        (["control=90", "new=ten"], "invalid-number"),
        (["control=90", "new=10%"], "conflicting-options"),
        (["control=1", "new=1", "new=2"], "conflicting-options"),
        ({"control": 1, "new": 0}, "out-of-range"),
    ],
)
def test_invalid_split_raises(split, code):
    with raises_code(code):
        compare(BROKEN, split=split)


STRATA = {"arm": NAMES[:2] * 2, "site": ["x", "x", "y", "y"]}


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param(make_counts([1090, 900]), id="small"),
        pytest.param(make_counts([44700, 45489]), id="chance"),
        pytest.param(make_counts([11000, 9000], design_effect=3), id="uncounted clusters"),
        pytest.param(
            Counts([500] * 4, [5500, 4500] * 2, labels=STRATA, within="site"), id="strata"
        ),
        pytest.param(Counts([500] * 4, [5500, 5500, 4500, 4500], labels=STRATA), id="two columns"),
    ],
)
def test_default_split_is_not_diagnosed(counts):
    assert "unequal-split" not in get_codes(compare(counts))


def test_stated_split_is_tested_within_strata():
    counts = Counts([500] * 4, [5500, 4500] * 2, labels=STRATA, within="site")
    with raises_code("split-mismatch", values=[11000, 9000]):
        compare(counts, split="equal")


def test_default_split_is_not_tested_on_the_trials_of_replicates():
    rows = {"arm": ["control"] * 45 + ["new"] * 40, "k": [78, 82, 80, 85, 75] * 17}
    counts = tally(rows, successes="k", out_of=100, by="arm", rows="replicates")
    assert "unequal-split" not in get_codes(compare(counts))


def test_daily_counts_with_a_trend_are_tested():
    rows = {"day": np.arange(7).repeat(2), "arm": NAMES[:2] * 7, "n": [3000, 2800] * 7}
    rates = np.repeat([0.1, 0.13, 0.11, 0.16, 0.12, 0.15, 0.1], 2)
    rows["k"] = (rates * rows["n"]).round().astype(int)
    counts = tally(rows, successes="k", trials="n", by="arm")
    for arms in (counts, estimate(counts).posteriors):
        assert get_diagnostic(compare(arms), "unequal-split").values == (21000, 19600)


@pytest.mark.parametrize("option", ["unit", "cluster"])
def test_split_is_tested_on_units_or_clusters(option, make_frame):
    def compare_log(user_counts, events_per_user):
        frame = make_frame(make_log(user_counts, events_per_user).to_dict(as_series=False))
        counts = tally(
            frame, outcome="y", by="arm", ignore="unequal-attempts", **{option: "user_id"}
        )
        return compare(counts)

    assert "unequal-split" not in get_codes(compare_log([1200, 1200], [2, 3]))
    note = get_diagnostic(compare_log([1400, 1200], [2, 2]), "unequal-split")
    assert sorted(note.values) == [1200, 1400]


def test_repeated_events_of_uncorrelated_users_are_not_a_mismatch():
    """1,230 against 1,170 users has p = 0.22, but as independent events it would be 1e-4."""
    counts = tally(make_log([1230, 1170], [10, 10]), outcome="y", by="arm")
    assert "unequal-split" not in get_codes(compare(counts, split="equal"))
    assert "unequal-split" not in get_codes(compare(counts))


def test_cluster_that_spans_strata_counts_once():
    log = make_log([1230, 1170], [10, 10]).with_columns(shift=pl.int_range(pl.len()) % 10)
    counts = tally(log, outcome="y", by="arm", cluster="user_id", within="shift")
    assert compare(counts, split="equal").table()["n"].tolist() == [12300, 11700]
    with raises_code("split-mismatch"):
        compare(counts, split=["control=60", "new=40"])
