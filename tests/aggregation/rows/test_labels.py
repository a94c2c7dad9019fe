"""Normalisation of labels, and the `alike` policy for similar ones."""

import pytest

from kofn import tally
from tests.support import get_codes, raises_code

POLICIES = [{"alike": "merge"}, {"alike": "keep"}]


def test_labels_with_invisible_differences_are_one_group(tally_text, list_groups):
    text = "lot,k,n\nBé 2,1,9\n Be\u0301 2 ,1,9\nBé\u00a02,1,9\n007,1,9\n7,1,9\nNA,1,9\n"
    expected = [("Bé 2", 3, 27), ("007", 1, 9), ("7", 1, 9), ("NA", 1, 9)]
    assert list_groups(tally_text(text, by="lot")) == expected


@pytest.mark.parametrize("variant", ["st mary", "St. Mary", "Ｓt Mary"])
def test_similar_group_labels_raise_until_a_policy_is_chosen(tally_text, list_groups, variant):
    text = f"ward,k,n\n{variant},1,9\nSt Mary,2,9\n1.5,1,9\nSt Mary,2,9\n15,1,9\n"
    with raises_code("similar-labels", column="ward", values=["St Mary", variant], fixes=POLICIES):
        tally_text(text, by="ward")
    merged = tally_text(text, by="ward", alike="merge")
    assert (list_groups(merged)[0], get_codes(merged)[0]) == (
        ("St Mary", 5, 27),
        "similar-labels-merged",
    )
    assert tally_text(text, by="ward", alike="keep").k.tolist() == [1, 4, 1, 1]


def test_similar_strata_raise_until_a_policy_is_chosen(tally_text, list_groups):
    text = "day,arm,k,n\nMon,a,1,9\nmon,b,2,9\nMon,b,3,9\n"
    with raises_code("similar-labels", column="day", values=["Mon", "mon"], fixes=POLICIES):
        tally_text(text, by="arm", within="day")
    counts = tally_text(text, by="arm", within="day", alike="merge")
    assert list_groups(counts) == [("a", "Mon", 1, 9), ("b", "Mon", 5, 18)]


def test_similar_labels_among_thousands_of_ids_are_kept_apart():
    ids = ["aB3", "Ab3", *(f"id{number}" for number in range(2000))]
    counts = tally({"key": ids, "ok": [1] * len(ids)}, outcome="ok", by="key")
    assert len(counts.n) == len(ids)
    assert get_codes(counts)[0] == "similar-labels-kept"
