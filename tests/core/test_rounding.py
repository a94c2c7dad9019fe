import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kofn.core import rounding
from kofn.rendering.units import Units

OPEN_UNIT_INTERVAL = st.floats(0, 1, exclude_min=True, exclude_max=True)


@pytest.mark.parametrize(
    ("value", "sd", "expected"),
    [
        (2 / 3, 0.131, "0.667"),
        (0.39026, 0.131, "0.390"),
        (1.0899e-9, 2e-9, "1.09e-9"),
        (0.9999944284, 1.4e-6, "0.9999944"),
        (0.3000000000004, 4.6e-7, "0.30000000"),
        (5.0000123e-5, 7e-9, "5.00001e-5"),
        (0.99997, 0.08, "0.999970"),
        (2.5e-7, 0.08, "2.5e-7"),
        (0.6000000000000001, 0, "0.6"),
        (1 - 1e-9, 0, "0.9999999990"),
        (0, 0.1, "0"),
        (1, 0.1, "1"),
        (math.nan, 0.1, "n/a"),
    ],
)
def test_rate_digits_depend_on_its_sd(value, sd, expected):
    assert rounding.format_rate(value, sd) == expected


@given(OPEN_UNIT_INTERVAL, st.floats(0, 0.5))
def test_rounded_rate_is_accurate_and_never_0_or_1(value, sd):
    rounded = float(rounding.format_rate(value, sd))
    assert 0 < rounded < 1
    assert abs(rounded - value) <= max(sd / 10, value * 1e-5 * (sd == 0), 1e-15)


@given(OPEN_UNIT_INTERVAL)
def test_rounded_probability_is_never_0_or_1(value):
    assert 0 < float(rounding.format_probability(value).lstrip("<>")) < 1


@given(st.floats(), st.floats())
def test_every_float_formats_as_ascii_without_nan(value, sd):
    for text in (
        rounding.format_estimate(value, sd),
        rounding.format_value(value),
        rounding.format_count(value),
    ):
        assert text.isascii()
        assert "nan" not in text


def test_large_count_has_thousands_separators():
    assert rounding.format_count(10**12) == "1,000,000,000,000"


@pytest.mark.parametrize(
    ("value", "expected"), [(math.inf, "inf"), (-math.inf, "-inf"), (-0.0, "0"), (True, "True")]
)
def test_format_value_handles_special_values(value, expected):
    assert rounding.format_value(value) == expected


@pytest.mark.parametrize(
    ("value", "expected"), [(-1e-5, "0.000"), (1.0003, "1.000"), (123.456, "123.46")]
)
def test_estimate_decimals_depend_on_its_magnitude(value, expected):
    assert rounding.format_estimate(value, 0.2) == expected


def test_tick_on_a_narrow_range_keeps_its_last_digits():
    assert rounding.format_tick(500_000_100_000, 2e6) == "500,000,100,000"
    assert rounding.format_tick(0.999999999998, 5e-12) == "0.999999999998"


@settings(derandomize=True)
@given(st.sampled_from([0.05, 0.5, 0.85, 0.95, 0.9999]), st.floats(3, 11), st.sampled_from([-1, 1]))
def test_rounding_never_reaches_a_threshold(threshold, exponent, sign):
    value = threshold + sign * 10**-exponent / 20
    rounded_values = (
        float(rounding.format_probability(value, thresholds=[threshold])),
        float(Units().format_rate(value, 0.1, [threshold])),
        float(rounding.format_percent_probability(value, [threshold]).rstrip("%")) / 100,
    )
    if abs(value - threshold) > 2e-12:
        assert all(sign * (rounded - threshold) > 1e-13 for rounded in rounded_values)


@pytest.mark.parametrize(
    ("probability", "expected"),
    [(0.94996, "0.94996"), (0.05004, "0.05004"), (0.95004, "0.950"), (0.95, "0.950")],
)
def test_conventional_levels_are_the_default_thresholds(probability, expected):
    assert rounding.format_probability(probability) == expected
