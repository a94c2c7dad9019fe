"""Rounding of numbers for display. All output is ASCII."""

import math
from collections.abc import Iterable
from decimal import Decimal

SDS_PER_INTERVAL = 4
"""The approximate width of an interval in standard deviations. Only its magnitude matters."""

_MIN_DIGITS = 3  # decimals, or significant digits in scientific notation
_SD_DIGITS = 2  # a value is rounded at this significant digit of its standard deviation
_DEFAULT_DIGITS = 6  # significant digits of a number whose uncertainty is unknown
_MAX_DIGITS = 16  # enough decimals to distinguish 1 from the largest float below it

# Magnitudes outside this range use scientific notation, which saves counting zeros.
_MIN_FIXED_POINT = 1e-4
_MAX_FIXED_POINT = 1e6

_MAX_PROBABILITY = 0.999999  # a larger one is formatted as a bound
_MIN_PERCENT_TAIL = 0.001  # as a percentage, a smaller tail is negligible and becomes a bound
_THRESHOLD_TOLERANCE = 1e-12  # a smaller relative distance from a threshold is round-off error

_CONVENTIONAL_LEVELS = 0.8, 0.9, 0.95, 0.975, 0.99, 0.999
"""The default thresholds of a probability. Readers compare it with these or their complements."""


def format_count(value: float) -> str:
    """Format a count with thousands separators. An effective count keeps its fraction.

    >>> format_count(44700), format_count(1234.5678)
    ('44,700', '1,234.57')
    """
    return f"{int(value):,}" if float(value).is_integer() else format_number(value)


def format_number(value: float, digits: int = _DEFAULT_DIGITS) -> str:
    """Format `value` to at least `digits` significant digits, without trailing zeros.

    >>> format_number(0.25), format_number(1.16385e-5, 3), format_number(12345.6, 3)
    ('0.25', '1.16e-5', '12,346')
    >>> format_number(math.nan)
    'n/a'
    """
    if math.isnan(value):
        return "n/a"
    if math.isinf(value) or value == 0:
        return f"{value + 0.0:g}"
    if not _MIN_FIXED_POINT <= abs(value) < _MAX_FIXED_POINT:
        return _strip_trailing_zeros(_format_scientific(value, digits))
    return _strip_trailing_zeros(_format_fixed_point(value, digits - 1 - _get_exponent(value)))


def format_exact(value: float) -> str:
    """Format a number that the user gave, with every digit that is not round-off error.

    >>> format_exact(0.1 + 0.2), format_exact(1e-9)
    ('0.3', '1e-9')
    """
    return f"{value:.12g}".replace("e-0", "e-")


def format_estimate(value: float, sd: float) -> str:
    """Format an estimate on any scale, such as a difference, to the digits that `sd` supports.

    >>> format_estimate(-0.0082013, 0.0026), format_estimate(1e-17, 0.1)
    ('-0.0082', '0.000')
    >>> format_estimate(3.1e-9, 2e-9)
    '3.10e-9'
    """
    if not (math.isfinite(value) and 0 < sd < math.inf):
        return format_number(value)
    decimals = _SD_DIGITS - 1 - _get_exponent(sd)
    if max(abs(value), sd) < _MIN_FIXED_POINT or abs(value) >= _MAX_FIXED_POINT:
        if abs(value) < sd * 10.0**-_DEFAULT_DIGITS:
            return "0"
        digits = decimals + 1 + _get_exponent(value)
        return _format_scientific(value, min(max(digits, _MIN_DIGITS), _MAX_DIGITS))
    min_decimals = _MIN_DIGITS - max(_get_exponent(value), 0) if value else _MIN_DIGITS
    return _format_fixed_point(value, min(max(decimals, min_decimals), _MAX_DIGITS))


def format_rate(value: float, sd: float) -> str:
    """Format a rate to the digits that `sd` supports, without rounding it to 0 or 1.

    >>> format_rate(2 / 3, 0.13), format_rate(4e-9, 2e-9), format_rate(0.999998000004, 1.4e-6)
    ('0.667', '4.00e-9', '0.9999980')
    """
    if not 0 < value < 1:
        return format_number(value)
    text = format_estimate(value, sd)
    return _format_in_open_unit_interval(value) if float(text) in (0, 1) else text


def get_observed_rate_sd(value: float, sd: float) -> float:
    """Return the sd by which to round the exact ratio k/n, so that it keeps three digits.

    >>> format_rate(49 / 5600, get_observed_rate_sd(49 / 5600, 0.008))
    '0.00875'
    """
    return min(value / 10, sd or 1)


def format_probability(
    value: float, *, exact: bool = False, floor: float = 1e-300, thresholds: Iterable[float] = ()
) -> str:
    """Format a probability with two significant digits of its distance from 0 or 1.

    Args:
        value: The probability.
        exact: Whether 0 and 1 mean impossible and certain. By default they are taken to be
            rounded tails, and are formatted as bounds.
        floor: The smallest value that the method can distinguish from 0.
        thresholds: Values that rounding must not reach or cross. By default, conventional
            levels such as 0.95.

    >>> [format_probability(p) for p in (0.88672, 0.999223, 1.3e-101, 1.0)]
    ['0.887', '0.99922', '1.3e-101', '>0.999999']
    >>> format_probability(0.0), format_probability(0.0, exact=True)
    ('<1e-300', '0')
    >>> format_probability(0.94996), format_probability(0.85004, thresholds=[0.85])
    ('0.94996', '0.85004')
    """
    if math.isnan(value) or (exact and value in (0, 1)):
        return format_number(value)
    if value > _MAX_PROBABILITY:
        return f">{_MAX_PROBABILITY}"
    if value < floor:
        return f"<{floor:g}"
    text = _format_in_open_unit_interval(value)
    return separate_from_thresholds(text, value, list(thresholds) or _get_unreached_levels(value))


def format_percent_probability(
    value: float, thresholds: Iterable[float] = (), *, exact: bool = False, decimals: int = 0
) -> str:
    """Format a probability as a percentage with at least `decimals` decimals.

    `thresholds` and `exact` are as in `format_probability`.

    >>> [format_percent_probability(p) for p in (0.8612, 0.9486, 0.9962, 1.0, 2.8e-12)]
    ['86%', '94.9%', '99.6%', '>99.9%', '<0.1%']
    """
    thresholds = list(thresholds)
    tail = min(value, 1 - value)
    if math.isnan(value) or (exact and tail == 0):
        text = format_number(value)
    elif tail >= _MIN_PERCENT_TAIL:
        text = _format_fixed_point(value, 2 + max(decimals, 1 if tail < 0.01 else 0))
        text = separate_from_thresholds(text, value, thresholds or _get_unreached_levels(value))
    elif any(0 < min(threshold, 1 - threshold) < _MIN_PERCENT_TAIL for threshold in thresholds):
        text = format_probability(value, floor=1 - _MAX_PROBABILITY, thresholds=thresholds)
    else:
        return f"<{_MIN_PERCENT_TAIL:.1%}" if value < 0.5 else f">{1 - _MIN_PERCENT_TAIL:.1%}"
    return scale_to_percent(text, "%")


def separate_from_thresholds(text: str, value: float, thresholds: Iterable[float]) -> str:
    """Add digits to `text`, a rounding of `value`, until both compare alike with `thresholds`.

    >>> [separate_from_thresholds("0.800", value, [0.8]) for value in (0.79996, 0.8)]
    ['0.79996', '0.800']
    >>> separate_from_thresholds("0.31", 0.314, [0.312])
    '0.314'
    """
    unequal_thresholds = [bound for bound in thresholds if _compare_with_threshold(value, bound)]
    if not unequal_thresholds or not math.isfinite(value) or text[0] in "<>":
        return text
    initial_digits = len(Decimal(text.replace(",", "")).as_tuple().digits)
    for digits in range(initial_digits, _MAX_DIGITS + 1):
        rounded = float(text.replace(",", ""))
        if all(
            _compare_with_threshold(rounded, bound) == _compare_with_threshold(value, bound)
            for bound in unequal_thresholds
        ):
            break
        text = format_number(value, digits)
    return text


def scale_to_percent(text: str, suffix: str = "") -> str:
    """Multiply the formatted number `text` by 100, keeping its digits, and append `suffix`.

    Text that is not a number is returned unchanged.

    >>> [scale_to_percent(text, "%") for text in ("0.0710", ">0.999999", "n/a")]
    ['7.10%', '>99.9999%', 'n/a']
    """
    if not text[-1:].isdigit():
        return text
    number = text.lstrip("<>+")
    scaled = Decimal(number.replace(",", "")).scaleb(2)
    is_fixed_point = not scaled or _MIN_FIXED_POINT <= abs(float(scaled)) < 100 * _MAX_FIXED_POINT
    format_spec = ",f" if is_fixed_point else "e"
    return f"{text.removesuffix(number)}{scaled:{format_spec}}{suffix}"


def format_factor(value: float) -> str:
    """Format a ratio of positive numbers, as a bound if it may have overflowed or underflowed.

    >>> format_factor(4.50884), format_factor(math.inf), format_factor(0.0)
    ('4.509', '>1e300', '<1e-300')
    """
    if value > 1e300:
        return ">1e300"
    if value < 1e-300:
        return "<1e-300"
    return format_number(value, 4)


def format_tick(value: float, span: float) -> str:
    """Format the label of the tick at `value`, on an axis whose range has the length `span`.

    >>> format_tick(0.30000000000000004, 1), format_tick(1.2e-8, 1.2e-8)
    ('0.3', '1.2e-8')
    >>> format_tick(0.2999995, 2e-6)
    '0.2999995'
    """
    # A power of ten that is finer than any tick step, and coarser than round-off error.
    resolution = _get_exponent(span) - _MIN_DIGITS
    value = round(float(value), -resolution)
    if value == 0:
        return "0"
    if abs(value) >= _MAX_FIXED_POINT and span < abs(value) / 10:
        return format_count(value)  # neighbouring ticks differ only in their last digits
    return format_number(value, min(_get_exponent(value) - resolution + 1, _MAX_DIGITS - 1))


def format_value(value: object) -> str:
    """Format a value of any type that has no column format.

    >>> format_value(12000), format_value(2 / 3), format_value(None), format_value("007")
    ('12,000', '0.666667', '-', '007')
    """
    if isinstance(value, float):
        return format_rate(value, math.nan)
    if isinstance(value, int) and not isinstance(value, bool):
        return format_count(value)
    return "-" if value is None else str(value)


def _get_unreached_levels(probability: float) -> list[float]:
    """Return the conventional levels, or their complements, more extreme than `probability`."""
    levels = [level for level in _CONVENTIONAL_LEVELS if max(probability, 1 - probability) < level]
    return levels if probability > 0.5 else [1 - level for level in levels]


def _compare_with_threshold(value: float, threshold: float) -> int:
    """Return -1, 0 or 1 for a `value` below, within round-off error of, or above `threshold`."""
    if math.isclose(value, threshold, rel_tol=_THRESHOLD_TOLERANCE):
        return 0
    return 1 if value > threshold else -1


def _format_in_open_unit_interval(value: float) -> str:
    """Format `value` in (0, 1) with two significant digits of its distance from 0 or 1."""
    if value < _MIN_FIXED_POINT:
        return _format_scientific(value, 2)
    distance = float(_format_scientific(min(value, 1 - value), 2))
    decimals = max(1 - _get_exponent(distance), _MIN_DIGITS)
    return _format_fixed_point(value, min(decimals, _MAX_DIGITS))


def _get_exponent(value: float) -> int:
    """Return the power of ten of the leading digit of a nonzero `value`."""
    return math.floor(math.log10(abs(value)))


def _format_fixed_point(value: float, decimals: int) -> str:
    return f"{value:z,.{max(decimals, 0)}f}"


def _format_scientific(value: float, digits: int) -> str:
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def _strip_trailing_zeros(text: str) -> str:
    mantissa, separator, exponent = text.partition("e")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    return mantissa + separator + exponent
