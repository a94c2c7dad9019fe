"""Detection of the totals, means and other summary rows in a table."""

import numpy as np
import pytest

from kofn import tally
from kofn.core.options import to_tuple
from tests.aggregation.support import apply_fixes, get_error, sum_counts, sum_counts_after_fixes
from tests.support import get_codes, get_fix_options, raises_code

TWO_LOTS = "lot,k,n\nA,1,10\nB,2,10\n"
KEEP_TOTALS = {"totals": "keep"}

parametrize_grouping = pytest.mark.parametrize("grouping", [{}, {"by": "lot"}, {"overall": True}])


def make_csv(rows):
    """Return CSV text with the columns a, b, k and n. Spaces separate `rows`, and _ is a space."""
    return "a,b,k,n\n" + rows.replace(" ", "\n").replace("_", " ") + "\n"


def raises_summary_row(where, **expected):
    """Assert that the block raises `summary-row`, and offers `where` or to count every row."""
    return raises_code("summary-row", fixes=[{"where": where}, KEEP_TOTALS], **expected)


@parametrize_grouping
@pytest.mark.parametrize("label", ["Total", " TOTALS: ", "Grand total", "All lots", "Sum", ""])
def test_labelled_total_in_last_row_is_excluded(tally_text, label, grouping):
    counts = tally_text(f"{TWO_LOTS}\n{label},3,20\n\nChecked on Monday\n", **grouping)
    assert sum_counts(counts) == (3, 20)
    note = counts.diagnostics[0]
    assert (note.code, note.row, get_fix_options(note)) == ("total-row-excluded", 5, [KEEP_TOTALS])


def test_total_may_include_skipped_rows(tally_text):
    assert tally_text(f"{TWO_LOTS}C,,10\n,3,30\n", blank="skip", overall=True).n.tolist() == [20]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (TWO_LOTS + "Total,4,20\n", 4),
        (TWO_LOTS + "Total,3,20\nC,1,10\n", 4),
        (TWO_LOTS + "Subtotal,3,20\nTotal,6,40\n", 4),
        (TWO_LOTS + "North total,3,20\nC,1,5\nD,1,5\nSouth total,2,10\n", 4),
        ("lot,k,n\nTotal,3,20\nA,1,10\nB,2,10\n", 2),
        ("lot,k,n\nA,1,10\nTotal,1,10\n", 3),
        ("lot,k,n\nA,10,20\nA Total,10,20\nB,12,20\nB Total,12,20\n", 3),
        ("lot,k,n\nA Total,22,40\nA,10,20\nA,12,20\nB Total,3,40\nB,1,20\nB,2,20\n", 2),
        ("lot,k,n\nAll lots,22,40\nA,10,20\nB,12,20\n", 2),
        ("lot,k,n\n,22,40\nA,10,20\nB,12,20\n", 2),
        (TWO_LOTS + "C,5,20\nSum,3,20\n", 5),
        (TWO_LOTS + "C,5,20\nTotal of all lots,3,20\n", 5),
        ("lot,dish,k,n\nA,1,10,20\nA,2,12,20\nA,,22,40\nB,1,5,20\nB,2,6,20\nB,,11,40\n", 4),
        ("day,k,n,lot\n1,1,10,A\n2,2,10,B\n,4,20,Total\n", 4),
        ("day,k,n,lot\n1,1,10,A\n2,2,10,B\n3,4,20,Total\n", 4),
    ],
)
@parametrize_grouping
def test_any_other_total_raises_with_two_working_fixes(tally_text, text, row, grouping):
    error = get_error("summary-row", tally_text, text, **grouping)
    assert error.row == row
    assert [list(options) for options in get_fix_options(error)] == [["where"], ["totals"]]
    without_totals, with_totals = apply_fixes(error, tally_text, text, **grouping)
    assert 0 < without_totals.n.sum() < with_totals.n.sum()


@pytest.mark.parametrize(
    "text",
    [
        TWO_LOTS + "C,3,20\n",
        TWO_LOTS + ",4,20\n",
        TWO_LOTS + "Total knee,1,20\n",
        "lot,k,n\nAll Saints,1,10\nB,2,10\nTotally,3,20\n",
        "lot,k,n\n,1,10\nB,2,10\n,3,20\n",
        "k,n\n1,10\n2,10\n3,20\n",
    ],
)
def test_rows_that_only_resemble_a_total_are_counted(tally_text, text):
    assert tally_text(text).n.tolist() == [10, 10, 20]


def test_final_sum_with_unknown_label_is_noted(tally_text):
    note = tally_text(TWO_LOTS + "Yhteensä,3,20\n").diagnostics[0]
    assert (note.code, note.row) == ("possible-total-counted", 4)


def test_total_among_outcomes_is_found_by_label(tally_text):
    with raises_summary_row("arm!=Total", row=4, column="arm", values=["Total"]):
        tally_text("arm,ok\nA,1\nB,0\nTotal,1\n", outcome="ok", by="arm")
    with raises_summary_row("seed!=Total", row=5):
        tally_text("seed,ok\n1,1\n2,0\n3,0\nTotal,1\n", outcome="ok")
    with raises_summary_row("seed!=Total", row=5):
        tally_text("seed,ok\n1,pos\n2,pos\n3,neg\nTotal,2\n", outcome="ok", success="pos")


@pytest.mark.parametrize(
    ("text", "expected_trials"),
    [
        ("lot,k,n,note\nA,50,50,\nB,50,50,\nC,100,100,all germinated\n", [50, 50, 100]),
        ("lot,k,n,rot\nA,10,20,partial\nB,2,20,total\n", [20, 20]),
        ("lot,k,n\nAll Saints,0,100\nB,0,10\nC,0,10\n", [100, 10, 10]),
    ],
)
def test_summary_words_in_remarks_are_ignored(tally_text, text, expected_trials):
    assert tally_text(text, by="lot").n.tolist() == expected_trials


DISHES = "L1,A,40,50 L1,B,42,50 L1,C,44,50 L1,Mean,42,50 L2,A,30,50 L2,B,33,50 L2,C,36,50"
WARDS = "T,East,120,1000 T,West,300,2000 T,Hill,80,1000"
REGIONS = "N,a,10,50 N,b,12,50 N,c,14,50 N,North,36,150 S,d,20,50 S,e,21,50 S,f,25,50"


@pytest.mark.parametrize(
    ("rows", "expected_where", "expected_counts"),
    [
        (DISHES + " L2,Mean,33,50", ["b!=Mean"], (225, 300)),
        ("L,A,40,50 L,B,45,50 L,Average,43,50", ["b!=Average"], (85, 100)),
        ("L,NW,10,100 L,SW,14,100 L,SE,30,100 L,Average,18,100", ["b!=Average"], (54, 300)),
        ("P,f,4,10 P,m,5,10 P,Total,9,20 Q,f,3,10 Q,m,3,10 Q,TOTAL,6,20", ["b!=Total"], (15, 40)),
        (WARDS + " T,Townwide,502,4010", ["b!=Townwide"], (500, 4000)),
        (f"T,Town,500,4000 {WARDS}", ["b!=Town"], (500, 4000)),
        ("1,Reds,7,10 2,TOT,9,12 2,Reds,5,7 2,Blues,4,5 3,Blues,3,8", ["b!=TOT"], (19, 30)),
        ("P,f,2,20 P,m,3,30 P,Total,5,50 Q,f,4,25 Q,m,1,25 Q,Total,5,50", ["b!=Total"], (10, 100)),
        ("P,f,2,20 P,m,3,30 P,,5,50 Q,f,4,25 Q,m,1,25 Q,,5,50 ,,10,100", ["b!="], (10, 100)),
        ("A,x,1,9 A_total,y,1,9 B,y,2,9 B_total,x,2,9", ["a!=A total", "a!=B total"], (3, 18)),
        (REGIONS, ["b!=North"], (102, 300)),
        (REGIONS + " S,South,66,150", ["b!=North", "b!=South"], (102, 300)),
        (
            "1,a,1,20 2,a,2,20 1,b,3,20 2,b,4,20 1,c,5,20 2,c,6,20 1,z,9,60 2,z,12,60",
            ["b!=z"],
            (21, 120),
        ),
        ("L,A,40,50 L,B,42,50 L,C,44,50 L,Mean,42,50 L,SD,2,50", ["b!=Mean", "b!=SD"], (126, 150)),
        ("P,f,2,20 P,m,3,30 P,Any,5,50 Q,f,4,25 Q,m,2,25 Q,Any,6,50", ["b!=Any"], (11, 100)),
        ("A,x,1,10 A,x,2,10 A,x,3,10 A,x,6,30", ["n!=30"], (6, 30)),
        # Every row has the label Total, so excluding it would leave none.
        (f"T,Town,500,4000 {WARDS}".replace("T,", "Total,"), ["b!=Town"], (500, 4000)),
    ],
)
def test_exclusion_fix_removes_the_summary_rows(tally_text, rows, expected_where, expected_counts):
    error = get_error("summary-row", tally_text, make_csv(rows), overall=True)
    assert list(to_tuple(error.fixes[0].options["where"])) == expected_where
    assert (
        sum_counts(apply_fixes(error, tally_text, make_csv(rows), overall=True)[0])
        == expected_counts
    )


@pytest.mark.parametrize(
    ("rows", "expected_where", "expected_counts"),
    [
        (DISHES + " L2,Mean,33.3,50", "b!=Mean", (225, 300)),
        ("L,A,40,50 L,B,43,50 L,Mean,41.5,50 L,SD,2,50", ("b!=Mean", "b!=SD"), (83, 100)),
    ],
)
def test_fractional_mean_offers_exclusion_first(tally_text, rows, expected_where, expected_counts):
    fix = get_error("fractional-count", tally_text, make_csv(rows), overall=True).fixes[0]
    assert fix.options == {"where": expected_where}
    assert sum_counts(tally_text(make_csv(rows), overall=True, **fix.options)) == expected_counts


def test_exclusion_of_a_faulty_summary_is_not_offered_if_no_row_would_remain(tally_text):
    with raises_code("invalid-count", row=3, fixes=[]):
        tally_text(make_csv("Total,x,4,10 Total,y,s,10"), overall=True, blank="skip")


def test_exclusion_fix_keeps_existing_conditions_and_numbers_a_repeated_column(tally_text):
    text = "x,x,year,k,n\nP,f,1,2,20\nP,Total,1,2,20\nQ,f,1,4,25\nQ,f,2,4,25\n"
    error = get_error("summary-row", tally_text, text, where="year=1")
    assert apply_fixes(error, tally_text, text, where="year=1")[0].k.tolist() == [2, 4]


def test_totals_keep_counts_every_row(tally_text):
    text = "product,k,n\nOverall,9,40\nA,1,10\nB,2,10\ncombined,12,60\n"
    assert tally_text(text, totals="keep").n.tolist() == [40, 10, 10, 60]


def test_where_hides_no_total_and_may_select_totals(tally_text, list_groups):
    assert list_groups(tally_text(TWO_LOTS + "C,4,10\n,7,30\n", where="lot!=B", overall=True)) == [
        (5, 20)
    ]
    margins = make_csv("P,f,2,20 P,m,3,30 P,Total,5,50 Q,f,4,25 Q,m,2,25 Q,Total,6,50")
    assert tally_text(margins, where="b=Total").k.tolist() == [5, 6]


def test_total_of_percentages_is_excluded(tally_text):
    text = "poll,p,n\nA,41,1234\nB,55,789\nAll,46,2023\n"
    assert tally_text(text, successes=None, percents="p", trials="n").n.tolist() == [1234, 789]


def test_mean_label_may_follow_the_counts(tally_text):
    with raises_summary_row("dish!=Mean", column="dish"):
        tally_text("lot,k,n,dish\nL,40,50,A\nL,44,50,B\nL,42,50,Mean\n", by="lot")


def test_mean_among_measurements_raises(tally_text):
    with raises_summary_row("cow!=Mean"):
        tally_text("cow,titre\n1,50\n2,250\nMean,150\n", outcome="titre", success=">=100")


def test_long_table_is_checked_by_its_sums():
    row_count = 60_000
    data = {"lot": ["A", "B"] * (row_count // 2), "k": [1] * row_count, "n": [3] * row_count}
    options = {"successes": "k", "trials": "n", "overall": True, "ignore": "duplicate-rows"}

    def append_row(*cells):
        return {name: [*data[name], cell] for name, cell in zip(data, cells, strict=True)}

    assert tally(append_row("Total", row_count, 3 * row_count), **options).n == 3 * row_count
    with raises_summary_row("lot!=Z", row=row_count):
        tally(append_row("Z", row_count + 1, 3 * row_count + 5), **options)


@pytest.mark.parametrize(
    "rows",
    [
        "x,Good,40,50 x,Average,30,50 x,Poor,20,50",
        "x,Good,40,50 x,Poor,20,50 x,Average,33,50",
        "x,ARS,7,10 x,TOT,9,12 x,LIV,5,7 x,CHE,3,5",
        "x,control,330,3000 x,A,100,1000 x,B,110,1000 x,C,90,1000",
        "x,a,0,1 x,b,0,3 x,c,0,1 x,d,0,1",
    ],
)
def test_ordinary_table_keeps_every_row(tally_text, rows):
    assert len(tally_text(make_csv(rows)).n) == len(rows.split())


@pytest.mark.parametrize(("row_count", "max_n"), [(12, 8), (300, 6), (300, 100), (5000, 3000)])
def test_coincidental_sums_are_not_flagged(row_count, max_n):
    rng = np.random.default_rng(row_count + max_n)
    for _ in range(3):
        n = np.ceil(max_n * rng.random(row_count) ** 2).astype(int)
        kinds = rng.choice(["ALL", "AML", "CLL", "average risk"], row_count)
        data = {"kind": kinds, "k": rng.binomial(n, 0.3), "n": n}
        assert tally(data, successes="k", trials="n").n.sum() == n.sum()


def test_total_in_wide_table_must_match_every_column(tally_text):
    text = "school,a,b\nA,1,2\nB,3,4\nAll Saints,4,1\n"
    assert tally_text(text, successes=["a", "b"], out_of=9, pool_columns=True).k.tolist() == [
        3,
        7,
        5,
    ]


def test_summary_rows_that_where_leaves_still_raise(tally_text):
    with raises_summary_row(("b!=Mean", "b!=SD")):
        tally_text(make_csv("L,A,40,50 L,B,44,50 L,Mean,42,50 L,SD,3,50"), where="b!=Mean")
    pivot = "lot,k,n\nL1,90,100\nA,44,50\nB,46,50\nL2,70,100\nA,33,50\nB,37,50\nGrand Total,160,200"
    options = {"overall": True, "where": "lot!=Grand Total"}
    assert sum_counts_after_fixes("summary-row", tally_text, pivot, **options) == [
        (160, 200),
        (320, 400),
    ]


def test_average_among_measurements_must_agree_with_them(tally_text):
    template = "lot,plant,cm\nA,1,5.0\nA,2,25.1\nA,Average,{}\n"
    options = {"outcome": "cm", "success": ">9"}
    with raises_summary_row("plant!=Average"):
        tally_text(template.format(15.1), **options)
    assert tally_text(template.format(15.3), **options).n == 3


def test_stacked_table_that_sums_the_others_raises():
    counts = [([3, 4], [9, 9]), ([5, 6], [9, 9]), ([8, 10], [18, 18])]
    may, june, summary = ({"lot": ["A", "B"], "k": k, "n": n} for k, n in counts)
    with raises_summary_row("file!=3", row=0):
        tally([may, june, summary], successes="k", trials="n", by="lot")


def test_rollup_for_each_year_raises(make_frame):
    k, n = [20, 25, 30, 31, 44, 41, 94, 97], [200, 210, 310, 300, 400, 390, 910, 900]
    data = {"land": np.repeat([*"ABC", "World"], 2).tolist(), "year": [1, 2] * 4, "k": k, "n": n}
    with raises_summary_row("land!=World"):
        tally(make_frame(data), successes="k", trials="n", by="year")


def test_subtotal_in_long_log_raises(tally_text):
    with raises_summary_row("site!=Total", row=3, values=["Total"]) as caught:
        tally_text("site,ok\nA,1\nTotal,1\n" + "B,0\n" * 60_000, outcome="ok")
    assert get_codes(caught.value) == ["summary-row"]
