"""The parsers of typed numbers, counts, tosses and ranges."""

import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kofn import InputError
from kofn.core import parsing
from kofn.core.messages import Option
from tests.support import raises_code

FUZZ_SETTINGS = settings(derandomize=True, deadline=None, max_examples=400, database=None)


@FUZZ_SETTINGS
@given(st.text() | st.text("0123456789,._ eE+-/%:"))
def test_any_text_gives_a_number_or_an_input_error(text):
    with suppress(InputError):
        k, n = parsing.parse_counts(text)
        assert 0 <= k <= n <= 10**12
    with suppress(InputError):
        assert math.isfinite(parsing.parse_number(text, "x"))
    with suppress(InputError):
        assert parsing.parse_grid(text)[0] >= 0


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("6/8", (6, 8)),
        ("1,200/5,000", (1200, 5000)),
        (" 3 / 1E9 ", (3, 10**9)),
        ("7.0/1 000", (7, 1000)),
    ],
)
def test_counts_may_have_separators_and_exponents(text, counts):
    assert parsing.parse_counts(text) == counts


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("1,2/30", "invalid-number"),
        ("3/5.000", "ambiguous-number"),
        ("1.200/5000", "fractional-count"),
        ("70%/100", "invalid-number"),
        ("7", "invalid-counts-text"),
        ("1/2/3", "invalid-counts-text"),
        ("nan/3", "invalid-number"),
    ],
)
def test_malformed_or_ambiguous_counts_raise(text, code):
    with raises_code(code):
        parsing.parse_counts(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0.8", 0.8), (" 99.9% ", 0.999), ("1/8", 0.125), ("−2e-1", -0.2), ("1,200", 1200)],
)
def test_parse_number_accepts_decimals_percentages_and_fractions(text, expected):
    assert parsing.parse_number(text, "rate") == expected


@pytest.mark.parametrize("text", ["", "nan", "0,8", "1/0", "5%%"])
def test_parse_number_rejects_other_text(text):
    with raises_code("invalid-number", values=[text]):
        parsing.parse_number(text, "rate")


@pytest.mark.parametrize("text", ["1200000", "1,200,000", "1_200_000", "1 200 000", "1.2e6"])
def test_parse_count_accepts_thousands_separators_and_exponents(text):
    assert parsing.parse_count(text, "n") == 1_200_000


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("1,20", "invalid-number"),
        ("0,200", "invalid-number"),
        ("1,200 000", "invalid-number"),
        ("5.000", "ambiguous-number"),
        ("1.200", "fractional-count"),
        ("-1", "out-of-range"),
    ],
)
def test_parse_count_rejects_other_text(text, code):
    with raises_code(code):
        parsing.parse_count(text, "n")


def test_error_refers_to_the_name_as_an_option():
    with raises_code("invalid-number") as caught:
        parsing.parse_count("x", "out_of")
    message = caught.value.diagnostics[0].message
    assert "out_of" in message
    assert "--out-of" in message.render(Option.to_flag)


def test_parse_effective_count_accepts_fractions_but_not_ambiguous_text():
    assert parsing.parse_effective_count("2.5", "per_day") == 2.5
    with raises_code("ambiguous-number"):
        parsing.parse_effective_count("5.000", "per_day")


@pytest.mark.parametrize("text", ["6/8", " 6 / 8 ", "6 of 8", "6 out of 8"])
def test_parse_counts_does_not_reduce_the_fraction(text):
    assert parsing.parse_counts(text) == (6, 8)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("7", "invalid-counts-text"),
        ("1/2/3", "invalid-counts-text"),
        ("x/3", "invalid-number"),
        ("9/3", "successes-exceed-trials"),
    ],
)
def test_parse_counts_keeps_the_code_of_each_cause(text, code):
    with raises_code(code) as caught:
        parsing.parse_counts(text)
    assert repr(text) in str(caught.value)


def test_arm_name_may_contain_an_equals_sign():
    assert parsing.parse_arm("dose=5 =7/10") == ("dose=5", 7, 10)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["1", "10"], [(1, 10)]),
        (["1", "0"], [(1, 2)]),
        (["0110", "1101"], [(2, 4), (3, 4)]),
        (["H", "T", "H"], [(2, 3)]),
        (["7", "out", "of", "10", "2", "/", "3"], [(7, 10), (2, 3)]),
    ],
)
def test_parse_samples_joins_arguments_that_a_shell_split(arguments, expected):
    assert parsing.parse_samples(arguments) == expected


def test_parse_tosses_rejects_mixed_notations():
    with raises_code("invalid-tosses", values=["HTS"]):
        parsing.parse_tosses("HTS")


@pytest.mark.parametrize(
    ("text", "expected"), [("0.1:0.7:0.2", (4, 0.1, 0.7)), ("0:1:30%", (4, 0.0, 0.9))]
)
def test_grid_includes_stop_only_if_a_step_reaches_it(text, expected):
    assert parsing.parse_grid(text) == expected


@pytest.mark.parametrize("text", ["0:1", "0:1:0", "0.5:0.6:0.2", "1:0:0.1"])
def test_parse_grid_rejects_an_invalid_range(text):
    with raises_code("invalid-range", values=[text]):
        parsing.parse_grid(text)


@pytest.mark.parametrize(("n", "expected"), [(300, [100, 200]), (200_000, [100_200])])
def test_comma_in_looks_is_a_thousands_separator_only_within_n(n, expected):
    assert list(parsing.parse_looks(["100,200"], n)) == expected


@pytest.mark.parametrize("text", ["30:10", "10:30:0", "1:2:3:4"])
def test_parse_looks_rejects_an_invalid_range(text):
    with raises_code("invalid-range", values=[text]):
        list(parsing.parse_looks([text], 50))
