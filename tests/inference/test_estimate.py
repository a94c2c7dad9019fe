import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import kofn
from kofn import Counts, estimate
from tests.inference.datasets import EXAMPLES
from tests.support import get_diagnostic, raises_code

LOTS = Counts([48, 38, 20], 50, labels={"lot": ["A", "B", "C"], "mean": [1, 2, 3]})
WARDS = Counts([0, 0, 1, 6], [35, 0, 300, 300], labels={"ward": list("ABCD")})
SEED_COLUMNS = {"successes": "germinated", "trials": "sown", "by": ["seed", "extract"]}


def test_table_has_a_row_for_each_group_and_prior():
    table = estimate(LOTS, above=0.8, certainty=0.95, hdi=True, prior=["uniform", "beta(8,2)"])
    assert table.columns == (
        *("lot", "mean_label", "k", "n", "observed", "mean", "sd", "median", "lower", "upper"),
        *("pieces", "prob", "verdict", "prior", "log_evidence"),
    )
    assert table["lot"].tolist() == list("AABBCC")
    assert table["prior"].tolist() == ["uniform", "beta(8, 2)"] * 3
    assert table["verdict"][::2].tolist() == ["pass", "undecided", "fail"]
    assert table["prob"][1::2] == approx(
        stats.beta.sf(0.8, 8 + LOTS.k, 52 - LOTS.k), rel=1e-9, abs=0
    )
    assert table["log_evidence"][::2] == approx(-np.log(51))


def test_probability_equal_to_certainty_gives_a_verdict():
    prior = "discrete([0.25, 0.75], [1, 19])"
    counts = Counts([1], [2])  # equally likely under both rates
    assert estimate(counts, prior=prior, above=0.5, certainty=0.95)["verdict"][0] == "pass"
    assert estimate(counts, prior=prior, below=0.5, certainty=0.95)["verdict"][0] == "fail"


def test_the_default_prior_gives_no_verdict_by_itself():
    table = estimate(WARDS, above=0.001, certainty=0.95)
    assert table["verdict"].tolist() == ["undecided"] * 3 + ["pass"]
    note = get_diagnostic(table, "verdict-withheld")
    assert note.values == ("A", "C")
    assert "shrink" in note.advice
    named = estimate(WARDS, above=0.001, certainty=0.95, prior="uniform")
    assert (named["verdict"].tolist(), named.notes) == (["pass", "undecided", "pass", "pass"], ())
    assert kofn.shrink(WARDS, above=1e-9, certainty=0.6)["verdict"][1] == "undecided"


def test_only_the_verdict_that_the_flat_prior_favours_needs_the_exact_test():
    # 298 of 298 would fail the exact test, at 0.99²⁹⁸ = 0.05004, but the prior favours "fail".
    table = estimate(Counts([298, 9, 8], [298, 10, 10]), above=0.99, certainty=0.95)
    assert table["verdict"].tolist() == ["pass", "undecided", "fail"]


@pytest.fixture(scope="module")
def exact_intervals():
    """Random k and n, with the ends of their 90% Clopper-Pearson intervals from scipy."""
    n = np.random.default_rng(1).integers(1, 120, 400)
    k = np.random.default_rng(2).binomial(n, np.resize([0.02, 0.2, 0.5, 0.9, 0.98], 400))
    ends = [stats.binomtest(*pair).proportion_ci(0.9) for pair in zip(k, n, strict=True)]
    return k, n, *np.transpose(ends)


@pytest.mark.parametrize(
    ("lower", "upper"), [(0.02, None), (None, 0.97), (0.96, None), (0.01, 0.98), (0.3, 0.34)]
)
def test_tested_verdicts_agree_with_the_clopper_pearson_interval(lower, upper, exact_intervals):
    k, n, exact_lower, exact_upper = exact_intervals
    options = {"above": lower, "below": upper, "certainty": 0.95}
    tested = estimate(Counts(k, n), **options)["verdict"]
    untested = estimate(Counts(k, n), prior="uniform", **options)["verdict"]
    lower, upper = lower or -1, upper or 2
    if min(upper, 1) - max(lower, 0) > 0.5:
        prior_verdict, is_confirmed = "pass", (exact_lower > lower) & (exact_upper < upper)
    else:
        prior_verdict, is_confirmed = "fail", (exact_lower > upper) | (exact_upper < lower)
    expected = np.where((untested == prior_verdict) & ~is_confirmed, "undecided", untested)
    assert tested.tolist() == expected.tolist()
    assert (tested != untested).any()


def test_posteriors_use_the_effective_counts():
    table = estimate(kofn.tally(EXAMPLES / "seeds.csv", **SEED_COLUMNS), above=0.6, certainty=0.95)
    design_effect = table["design_effect"]
    expected = stats.beta(
        1 + table["k"] / design_effect, 1 + (table["n"] - table["k"]) / design_effect
    )
    assert (table["k"][0], table["n"][0], table["observed"][0]) == (99, 272, 99 / 272)
    assert (table["lower"], table["prob"]) == (
        approx(expected.ppf(0.025)),
        approx(expected.sf(0.6)),
    )
    assert table.posteriors["O75", "cucumber"].mean() == approx(expected.mean()[1])
    summed = estimate(kofn.tally(EXAMPLES / "seeds.csv", **SEED_COLUMNS, rows="sum"), above=0.6)
    assert summed["prob"][1] == approx(0.998, abs=5e-4)
    assert "design_effect" not in summed.columns


def test_posteriors_are_keyed_like_the_groups():
    by_index = estimate(Counts([1, 2], 5)).posteriors
    assert (list(by_index), by_index[1]) == ([0, 1], kofn.Beta(3, 4))
    named = Counts([1, 2], 5, labels={"lot": ["A", "B"]})
    assert dict(estimate(named).posteriors) == {"A": kofn.Beta(2, 5), "B": kofn.Beta(3, 4)}
    by_group_and_prior = estimate(named, prior=["uniform", "Beta(2,2)"]).posteriors
    assert list(by_group_and_prior)[:2] == [("A", "uniform"), ("A", "beta(2, 2)")]
    assert by_group_and_prior["B", "Beta(2,2)"] == kofn.Beta(4, 5)
    assert not any(
        key in by_group_and_prior for key in ("A", ("C", "uniform"), ("A", "nonsense"), 3)
    )
    assert not any(key in by_index for key in (-1, 2, "A"))


@pytest.mark.parametrize(
    "prior_text",
    [
        "0.5*beta(20, 80) + 0.5*beta(80, 20)",
        "0.2*point(0) + 0.3*point(0.5) + 0.5*jeffreys",
        "histogram([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1], [1, 2, 0, 1, 3, 1, 0, 2, 1])",
        "grid(beta(2, 3), 300)",
        "triangular(0.1, 0.2, 0.9)",
    ],
)
@pytest.mark.parametrize("hdi", [False, True])
def test_every_row_of_a_batch_equals_its_single_posterior(prior_text, hdi):
    rng = np.random.default_rng(5)
    n = np.exp(rng.uniform(-1, 16, 2500)).astype(int)
    k = rng.binomial(n, rng.random(len(n)))
    table = estimate(Counts(k, n), prior=prior_text, hdi=hdi, level=0.9, at_least=0.5)
    for row in [*rng.choice(len(n), 25), n.argmin()]:
        expected = (
            kofn.prior(prior_text).update(k[row], n[row]).summary(hdi=hdi, level=0.9, at_least=0.5)
        )
        for name in table.columns[3:]:
            tolerance = 1e-7 * expected[name][0] if name == "prob" else 1e-9 * expected["sd"][0]
            assert abs(table[name][row] - expected[name][0]) <= tolerance + 4e-16, (
                name,
                k[row],
                n[row],
            )


def test_repeated_counts_over_several_blocks_are_exact():
    rng = np.random.default_rng(6)
    n = rng.integers(0, 60, 1_100_000)
    k, progress_values = rng.binomial(n, 0.3), []
    table = estimate(Counts(k, n), progress=progress_values.append)
    assert (table["mean"] == (k + 1) / (n + 2)).all()
    assert table["upper"][-500:] == approx(
        stats.beta.ppf(0.975, k + 1, n - k + 1)[-500:], rel=1e-10
    )
    assert progress_values == sorted(progress_values)


def test_empty_counts_give_an_empty_table():
    assert len(estimate(Counts([], []), above=0.5, certainty=0.9)) == 0


@pytest.mark.parametrize(
    ("call", "code", "expected"),
    [
        (lambda: estimate([(1, 2)]), "invalid-type", {}),
        (lambda: estimate(LOTS, certainty=0.9), "missing-option", {}),
        (lambda: estimate(LOTS, above=0.8, certainty=0.5), "out-of-range", {"values": [0.5]}),
        (lambda: estimate(LOTS, prior=[]), "invalid-prior", {"fixes": [{"prior": None}]}),
    ],
)
def test_invalid_input_raises(call, code, expected):
    with raises_code(code, **expected):
        call()


def test_impossible_counts_raise_with_the_name_of_their_group():
    with raises_code("impossible-data") as caught:
        estimate(LOTS, prior="point(1)")
    assert caught.value.diagnostics[0].message.startswith("For 'A")


def test_two_functions_with_one_name_keep_their_own_posteriors():
    priors = [kofn.Density(lambda p: p), kofn.Density(lambda p: 1 - p)]
    table = estimate(Counts([1], [10]), prior=priors)
    means = [table.posteriors[0, text].mean() for text in table["prior"]]
    assert means == approx([3 / 13, 2 / 13]) == table["mean"]


@pytest.mark.parametrize("analyse", [estimate, kofn.shrink])
@pytest.mark.parametrize("is_file_object", [False, True])
def test_save_never_overwrites_the_input_file(analyse, is_file_object, tmp_path, monkeypatch):
    path = tmp_path / "lots.csv"
    path.write_text("k,n\n1,2\n3,4\n")
    monkeypatch.chdir(tmp_path)
    with path.open("rb") as file:
        counts = kofn.tally(file if is_file_object else "lots.csv", successes="k", trials="n")
    monkeypatch.chdir(tmp_path.parent)
    with raises_code("output-is-input"):
        analyse(counts).save(path)
    assert path.read_text() == "k,n\n1,2\n3,4\n"


def test_an_outlying_row_in_one_lot_does_not_change_the_other_lots_verdict():
    dishes = {"lot": list("AAAABBBB"), "up": [92, 96, 95, 94, 80, 79, 81, 40]}
    counts = kofn.tally(dishes, successes="up", out_of=100, by="lot")
    assert counts.design_effect[0] < 2 < 15 < counts.design_effect[1]
    assert kofn.estimate(counts, above=0.9, certainty=0.95)["verdict"][0] == "pass"
