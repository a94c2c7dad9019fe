import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from kofn import estimate, tally
from kofn.inference.design_effects import estimate_design_effects
from tests.calibration.replicates import compute_design_effects, compute_row_sums, draw_row_rates
from tests.inference.datasets import EXAMPLES
from tests.support import get_codes, get_diagnostic, get_fix_options

LOT_WITH_OUTLIER = [99, 98, 45, 98]
OVERDISPERSED_LOT = [40, 65, 50, 70]
CLEAN_ONION_LOT = [76, 72, 79, 75]
UNEVEN_ONION_LOT = [88, 64, 85, 83]
T_INFLATION_3_DF = (stats.t.ppf(0.975, 3) / stats.norm.ppf(0.975)) ** 2


def tally_lots(k, n, **options):
    """Tally `k`, of shape (lots, dishes), and `n`, which is broadcast to it, by lot."""
    k = np.asarray(k)
    lot, n = np.indices(k.shape)[0], np.broadcast_to(n, k.shape)
    table = {"lot": lot.ravel(), "k": k.ravel(), "n": n.ravel()}
    return tally(table, successes="k", trials="n", by="lot", **options)


def make_scipy_posteriors(counts):
    """Create the posteriors of the effective counts under a flat prior."""
    successes, failures = counts.k, counts.n - counts.k
    return stats.beta(1 + successes / counts.design_effect, 1 + failures / counts.design_effect)


def compute_pearson_statistic(k, n):
    """Return X² with the unbiased variance, which is (N − 1)/N times the usual statistic."""
    table = [k, n - np.asarray(k)]
    return stats.chi2_contingency(table, correction=False).statistic * (1 - 1 / (n * len(k)))


def test_crowders_plates_are_widened_unless_summed():
    columns = {"successes": "germinated", "trials": "sown", "by": ["seed", "extract"]}
    counts = tally(EXAMPLES / "seeds.csv", **columns)
    assert (counts.k.tolist(), counts.n.tolist()) == ([99, 201, 49, 75], [272, 295, 123, 141])
    assert (counts.design_effect > 1).all()
    (note,) = counts.diagnostics
    assert (note.code, get_fix_options(note)) == ("intervals-widened", [{"rows": "sum"}])
    # Saved reports show the message to readers who know neither statistics nor the options.
    assert not any(term in note.message for term in ("X²", "rows=", "--", "design"))
    summed = tally(EXAMPLES / "seeds.csv", **columns, rows="sum")
    assert (summed.design_effect.tolist(), summed.diagnostics) == ([1] * 4, ())


def test_one_group_of_equal_rows_matches_the_pearson_formula():
    expected = 1 + T_INFLATION_3_DF * (compute_pearson_statistic(OVERDISPERSED_LOT, 100) - 3) / 3
    assert tally_lots([OVERDISPERSED_LOT], 100).design_effect == approx([expected])


@pytest.mark.parametrize(("rows", "codes"), [("auto", []), ("replicates", ["no-overdispersion"])])
def test_rows_without_overdispersion_are_summed_exactly(rows, codes):
    counts = tally_lots([[50, 54, 46, 51], [90, 92, 88, 91]] * 5, 100, rows=rows)
    assert (counts.design_effect.tolist(), get_codes(counts)) == ([1] * 10, codes)
    assert not counts._structure.has_unexplained_overdispersion


def test_design_effect_grows_continuously_as_two_rows_diverge():
    effects = {k: tally_lots([[84, k]], 100).design_effect[0] for k in range(84, 96)}
    assert effects[84] == 1
    assert (np.diff(list(effects.values())) >= 0).all()
    assert effects[92] < 1.6 * effects[91]


@pytest.mark.parametrize("neighbours", [[], [CLEAN_ONION_LOT], [CLEAN_ONION_LOT] * 30])
def test_a_lot_whose_dishes_disagree_is_named_and_undecided_beside_clean_lots(neighbours):
    counts = tally_lots([UNEVEN_ONION_LOT, *neighbours], 100)
    verdicts = estimate(counts, at_least=0.7, certainty=0.95)["verdict"]
    assert list(verdicts) == ["undecided"] + ["pass"] * len(neighbours)
    assert get_diagnostic(counts, "replicates-disagree").values == ("0",)
    expected = 1 + T_INFLATION_3_DF * (compute_pearson_statistic(UNEVEN_ONION_LOT, 100) - 3) / 3
    assert counts.design_effect == approx([expected] + [1] * len(neighbours))


def test_other_groups_never_lower_the_design_effect_of_an_overdispersed_group():
    rng = np.random.default_rng(22)
    overdispersed_count = 0
    for _ in range(300):
        shape = rng.integers(2, 12), rng.choice([2, 3, 4, 12, 40])
        n = rng.integers(0, 200, shape) if rng.random() < 0.5 else np.full(shape, 100)
        rates = [
            draw_row_rates(rng, rng.uniform(0.01, 0.99), rng.choice([0, 0, 0.02, 0.5]), shape[1])
            for _ in n
        ]
        k = rng.binomial(n, rates)
        together = estimate_design_effects(compute_row_sums(k, n))
        alone = estimate_design_effects(compute_row_sums(k[:1], n[:1]))
        assert together.is_outlier[0] == alone.is_outlier[0]
        if alone.is_outlier[0]:
            overdispersed_count += 1
            assert together.design_effect[0] >= alone.design_effect[0] * (1 - 1e-12)
    assert overdispersed_count > 50


def test_named_groups_are_those_that_fail_pearsons_test_most_dispersed_first():
    k = np.random.default_rng(5).binomial(100, 0.8, (200, 4))
    k[7] = LOT_WITH_OUTLIER
    statistics = np.array([compute_pearson_statistic(lot, 100) for lot in k])
    expected = {str(index) for index in np.flatnonzero(stats.chi2.sf(statistics, 3) < 0.025)}
    note = get_diagnostic(tally_lots(k, 100), "replicates-disagree")
    assert (set(note.values), note.values[0]) == (expected, "7")
    assert f"{len(expected)} of 200 groups" in note.message
    assert "1 sound group in 40" in note.message


def test_clusters_are_named_only_if_some_group_is_not_overdispersed():
    def tally_clusters(*lots):
        table = {"lot": np.repeat(["a", "b"], 4), "dish": range(8), "k": np.ravel(lots)}
        return tally(table, successes="k", out_of=100, by="lot", cluster="dish")

    assert get_codes(tally_clusters(UNEVEN_ONION_LOT, OVERDISPERSED_LOT)) == ["intervals-widened"]
    counts = tally_clusters(CLEAN_ONION_LOT, UNEVEN_ONION_LOT)
    assert get_diagnostic(counts, "replicates-disagree").values == ("b",)


def test_a_table_without_groups_has_no_group_to_name():
    counts = tally({"k": UNEVEN_ONION_LOT}, successes="k", out_of=100, overall=True)
    assert get_codes(counts) == ["intervals-widened"]


def test_a_lot_with_no_failures_takes_little_of_the_pooled_correlation():
    all_successes, overdispersed = tally_lots([[100] * 4, OVERDISPERSED_LOT], 100).design_effect
    assert 1 < all_successes < 3 < 10 < overdispersed


def test_a_group_with_one_row_takes_the_pooled_correlation():
    k, n = [[1, 0], [1, 1], [3, 15], [20, 9], [5, 12]], [[25, 0], *[[25, 25]] * 4]
    counts = tally_lots(k, n)
    assert counts.design_effect[0] == approx(counts.design_effect[1], rel=0.1)
    one_row_sd, two_row_sd = make_scipy_posteriors(counts).std()[:2]
    assert one_row_sd > two_row_sd


def test_perfectly_correlated_rows_count_as_one_trial_each():
    assert tally_lots([[0, 100, 100]], 100).design_effect == approx([100])


@pytest.mark.parametrize(("k", "n"), [([[5], [7]], 9), ([[0, 0]], 9), ([[0, 1]] * 50, 1)])
def test_uninformative_replicates_give_no_design_effect(k, n):
    counts = tally_lots(k, n, rows="replicates")
    assert (counts.design_effect == 1).all()
    assert get_codes(counts) == ["no-replicates"]


@pytest.mark.parametrize("are_failures_rare", [False, True])
def test_rare_events_in_huge_rows_keep_their_precision(are_failures_rare):
    n, events = 10**11, np.array([[2, 30, 11, 5]])
    expected = 1 + T_INFLATION_3_DF * (stats.chisquare(events[0]).statistic - 3) / 3
    counts = tally_lots(n - events if are_failures_rare else events, n)
    assert counts.design_effect == approx([expected], rel=1e-8)


@pytest.mark.parametrize("other_lot_count", [0, 200])
def test_an_outlying_row_widens_its_own_group_and_few_others(other_lot_count):
    binomial_lots = np.random.default_rng(4).binomial(100, 0.9, (other_lot_count, 4))
    counts = tally_lots([LOT_WITH_OUTLIER, *binomial_lots], 100)
    assert make_scipy_posteriors(counts).sf(0.8)[0] < 0.95
    assert (counts.design_effect[1:] < 1.1).sum() >= 0.95 * other_lot_count
    assert counts._structure.has_unexplained_overdispersion


def test_calibration_computes_the_same_design_effects_as_tally():
    rng = np.random.default_rng(3)
    n = rng.integers(0, 80, (5, 6))
    k = rng.binomial(n, rng.beta(6, 4, n.shape))
    assert tally_lots(k, n).design_effect == approx(compute_design_effects(k, n))
