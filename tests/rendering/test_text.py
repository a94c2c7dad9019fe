import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kofn.rendering.text import get_cell_width, shorten_names, wrap_text

FRAGMENTS = st.sampled_from(["Greenhouse ", "North ", "South ", "tray ", "12", "112", "...", " #2"])
NAMES = st.lists(FRAGMENTS, max_size=12).map("".join)
DETERMINISTIC = settings(derandomize=True, deadline=None)


@DETERMINISTIC
@given(st.lists(NAMES, max_size=20), st.integers(8, 40))
@example(["Greenhouse ", "Greenhouse Greenhouse "], 8)
def test_shortened_names_fit_and_stay_distinct(names, length):
    short_names = shorten_names(names, length)
    pairs = list(zip(names, short_names, strict=True))
    assert len(set(short_names)) == len(set(names)) == len(set(pairs))
    for name, short_name in pairs:
        assert short_name == name if len(name) <= length else len(short_name) <= length


@pytest.mark.parametrize("length", [24, 40])
def test_shortened_names_keep_the_word_that_differs(length):
    wings = "North", "South", "East"
    names = [f"Experimental station, greenhouse {wing} wing, upper tray 12" for wing in wings]
    short_names = shorten_names(names, length)
    assert all(wing in name for wing, name in zip(wings, short_names, strict=True))


def test_shortening_never_splits_a_number():
    (short_name,) = shorten_names(["St Elsewhere General Hospital 12479 Trust"], 20)
    assert re.findall(r"\d+", short_name) == ["12479"]


def test_direction_marks_are_added_once_and_only_to_right_to_left_names():
    expected = ["\u200eשלום\u200e", "lot 7"]
    assert shorten_names(["שלום", "lot 7"]) == shorten_names(expected) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("種子", 4), ("e\u0301", 1), ("\u200eשלום\u200e", 4), ("\U0001f469\u200d\U0001f52c", 2)],
)
def test_cell_width_handles_wide_combining_and_joined_characters(text, expected):
    assert get_cell_width(text) == expected


@DETERMINISTIC
@given(st.text("種子ab -", max_size=120), st.integers(10, 40))
def test_wrapped_lines_fit_and_keep_every_character(text, width):
    lines = wrap_text(text, width).split("\n")
    assert max(map(get_cell_width, lines)) <= width
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
