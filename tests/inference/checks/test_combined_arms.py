from kofn import Counts, compare, tally
from tests.support import get_fix_options

K = [5, 7, 6, 9]
LABELS = {"treatment": ["control", "treated"] * 2, "species": ["oak"] * 2 + ["ash"] * 2}


def test_arms_named_by_two_columns_are_offered_strata():
    (note,) = compare(Counts(K, 12, labels=LABELS)).diagnostics
    assert (note.code, get_fix_options(note)) == ("combined-arms", [{"within": "species"}])
    (note,) = compare(
        tally(LABELS | {"k": K}, successes="k", out_of=12, by=list(LABELS))
    ).diagnostics
    assert get_fix_options(note) == [{"by": "treatment", "within": "species"}]


def test_strata_are_not_offered_if_none_would_have_every_arm():
    labels = LABELS | {"treatment": ["control", "a", "control", "b"]}
    (note,) = compare(Counts(K, 12, labels=labels)).diagnostics
    assert (note.code, note.fixes) == ("combined-arms", ())


def test_each_column_is_offered_as_the_arm_if_none_has_a_control():
    rows = {"variant": list("AABBCC"), "platform": ["ios", "web"] * 3, "k": [5, 7, 6, 9, 4, 8]}
    for by in (["variant", "platform"], ["platform", "variant"]):
        (note,) = compare(tally(rows, successes="k", out_of=12, by=by)).diagnostics
        assert get_fix_options(note) == [
            {"by": by[0], "within": by[1]},
            {"by": by[1], "within": by[0]},
        ]
