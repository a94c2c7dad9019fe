"""Rows whose unit or cluster is blank."""

import pytest

from kofn import tally
from tests.support import raises_code


@pytest.mark.parametrize("option", ["unit", "cluster"])
@pytest.mark.parametrize(
    ("users", "row", "fixes"),
    [
        ("aab_", 5, [{"where": ("site=N", "user!=")}, {"fill_down": True}]),
        ("_aab", 2, [{"where": ("site=N", "user!=")}]),
        ("____", 2, []),
    ],
)
def test_blank_identifier_offers_only_the_fixes_that_work(tally_text, option, users, row, fixes):
    text = "site,user,ok\n" + "".join(f"N,{user.strip('_')},1\n" for user in users)
    with raises_code("blank-identifier", row=row, column="user", fixes=fixes):
        tally_text(text, outcome="ok", where="site=N", **{option: "user"})


@pytest.mark.parametrize("option", ["unit", "cluster"])
def test_a_missing_marker_is_not_an_identifier(make_frame, option):
    log = make_frame({"plate": ["R1", "R2", " - ", "NA"], "ok": [1, 0, 0, 0]})
    where = ("plate!=-", "plate!=NA")
    with raises_code("blank-identifier", column="plate", fixes=[{"where": where}]):
        tally(log, outcome="ok", **{option: "plate"})
    assert tally(log, outcome="ok", where=where, **{option: "plate"}).n == [2]


def test_na_is_an_identifier_among_two_letter_codes():
    log = {"country": ["ZA", "NA", "ND"], "ok": [1, 0, 0]}
    assert tally(log, outcome="ok", unit="country").n == [3]
