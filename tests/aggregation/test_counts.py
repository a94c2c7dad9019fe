import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from kofn.aggregation.counts import Counts
from kofn.inference.estimate import estimate
from tests.support import get_diagnostic, raises_code


def test_counts_hold_read_only_copies():
    k, lots = np.array([1, 2]), np.array([7, 8])
    counts = Counts(k, 5, labels={"lot": lots})
    k[0] = lots[0] = 0
    assert (counts.k.tolist(), counts.n.tolist(), len(counts)) == ([1, 2], [5, 5], 2)
    assert counts.labels["lot"].tolist() == [7, 8]
    assert counts.design_effect.tolist() == [1, 1]
    for array in (counts.k, counts.n, counts.design_effect, counts.labels["lot"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 3
    with pytest.raises(AttributeError):
        counts.k = k
    with pytest.raises(TypeError):
        counts.labels["other"] = lots


def test_counts_expose_only_their_documented_members():
    members = {name for name in dir(Counts([1], [2])) if not name.startswith("_")}
    assert members == {
        *("k", "n", "labels", "key_columns", "within", "design_effect", "notes", "diagnostics")
    }


def test_copy_replace_validates_the_new_fields():
    counts = Counts([1, 2], 5, labels={"lot": ["A", "B"]})
    replaced = copy.replace(counts, design_effect=2)
    assert (replaced.design_effect.tolist(), replaced.key_columns) == ([2, 2], ("lot",))
    with raises_code("successes-exceed-trials"):
        copy.replace(counts, n=1)


@pytest.mark.parametrize("values", [["007", "x"], [1, "x"], np.array(["007", "x"]), [None, "x"]])
def test_text_labels_are_stored_as_objects(values):
    column = Counts([1, 2], 5, labels={"lot": values}).labels["lot"]
    assert (column.dtype, column.tolist()) == (object, list(values))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(None, ()), ({"a": [1, 1]}, ()), ({"a": [1, 1], "b": ["x", "y"]}, ("a", "b"))],
)
def test_labels_are_key_columns_if_unique(labels, expected):
    assert Counts([1, 2], 5, labels=labels).key_columns == expected


@pytest.mark.parametrize(
    ("labels", "code"),
    [
        (["a", "b"], "invalid-type"),
        ({"a": [1]}, "shape-mismatch"),
        ({"a": "xy"}, "shape-mismatch"),
        ({"a": [[1], [2, 3]]}, "shape-mismatch"),
    ],
)
def test_invalid_labels_raise(labels, code):
    with raises_code(code):
        Counts([1, 2], 5, labels=labels)


def test_successes_above_trials_raise():
    with raises_code("successes-exceed-trials", values=[6, 5]):
        Counts([1, 6], 5)


def test_counts_survive_pickling():
    counts = pickle.loads(pickle.dumps(Counts([1, 2], 5, labels={"lot": ["a", "b"]})))
    assert repr(counts) == "<Counts: 3 of 10 in 2 groups, labelled by lot>"


def test_masked_count_raises_with_its_index():
    with raises_code("invalid-type") as caught:
        Counts(np.ma.array([1, 2], mask=[0, 1]), 5)
    assert get_diagnostic(caught.value, "invalid-type").message.startswith("At index 1:")


def test_series_are_aligned_by_index():
    k, n = pd.Series({"a": 1, "b": 20}), pd.Series({"b": 30, "a": 4})
    names, design_effect = pd.Series({"b": "B", "a": "A"}), pd.Series({"b": 2, "a": 1})
    counts = Counts(k, n, labels={"lot": names}, design_effect=design_effect)
    assert (counts.n.tolist(), counts.labels["lot"].tolist()) == ([4, 30], ["A", "B"])
    assert counts.design_effect.tolist() == [1, 2]
    duplicate_index = pd.Series([1, 2], index=["a", "a"])
    assert Counts(duplicate_index, duplicate_index * 2).n.tolist() == [2, 4]


@pytest.mark.parametrize("index", [["a", "c"], ["a", "a"], ["b", 1], ["a", "b", "c"]])
def test_series_with_different_indexes_raise(index):
    with raises_code("index-mismatch"):
        Counts(pd.Series({"a": 1, "b": 2}), pd.Series(5, index=index))


def test_constructor_takes_strata_and_design_effects():
    labels = {"arm": ["a", "b"], "day": [1, 1]}
    counts = Counts([8, 12], 20, labels=labels, within="day", design_effect=2)
    counts = pickle.loads(pickle.dumps(counts))
    assert (counts.within, counts.design_effect.tolist()) == (("day",), [2, 2])
    assert estimate(counts)["mean"].tolist() == [5 / 12, 7 / 12]


def test_within_must_name_a_label():
    with raises_code("unknown-column", column="day", fixes=[]):
        Counts([1, 2], 5, within="day")
    with raises_code("unknown-column", column="dya", fixes=[]):
        Counts([1, 2], 5, labels={"arm": [1, 2]}, within="dya")
    with raises_code("unknown-column", column="Day", fixes=[{"within": "day"}]):
        Counts([1, 2], 5, labels={"day": [1, 2]}, within="Day")


@pytest.mark.parametrize(
    ("design_effect", "code"),
    [
        (0, "out-of-range"),
        ([1, np.nan], "invalid-type"),
        ([1, 2, 3], "shape-mismatch"),
        ("2", "invalid-type"),
        (1e-20, "out-of-range"),
    ],
)
def test_invalid_design_effect_raises(design_effect, code):
    with raises_code(code):
        Counts([1, 2], 5, design_effect=design_effect)
