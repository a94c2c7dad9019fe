"""Parsers of the numbers, counts and ranges typed on the command line and in the web app.

As in `validation`, a `name` is an option's keyword, or else a description of the value.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from kofn.core import validation
from kofn.core.digit_grouping import make_ambiguous_pattern, make_grouped_pattern
from kofn.core.errors import InputError, prefix_errors
from kofn.core.messages import Option, quote_value

_NUMBER = re.compile(
    r"[+-]?([0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40})(e[+-]?[0-9]{1,3})?", re.IGNORECASE
)
_FRACTION = re.compile(r"([0-9]{1,40})/([1-9][0-9]{0,39})")
_THOUSANDS_SEPARATORS = ",_ "  # a typed period is always a decimal point
_GROUPED_INTEGER = re.compile(
    f"[+-]?({'|'.join(map(make_grouped_pattern, _THOUSANDS_SEPARATORS))})"
)
_AMBIGUOUS_INTEGER = re.compile(make_ambiguous_pattern("."))
_OUT_OF = re.compile(r"(?<=[0-9]) {0,9}(?:out )?of {0,9}(?=[0-9][0-9.,_ e]*$)", re.IGNORECASE)
_TOSS_SYMBOLS = ("H", "T"), ("S", "F"), ("1", "0")  # success, then failure
# Commas are allowed only between single digits, since 1,000 is a number.
_TOSSES = re.compile(r" *([HTSF][HTSF, ]*|[01][01 ]*|[01](, ?[01])+) *", re.IGNORECASE)

_MIN_RELATIVE_STEP = 1e-12  # of a grid's range; keeps the number of points within a valid count
_STEP_TOLERANCE = 1e-9  # relative; lets the last step reach STOP despite rounding error


def parse_number(text: str, name: str) -> float:
    """Parse a decimal number, a percentage or a fraction.

    >>> parse_number("0.8", "above"), parse_number("99.9%", "level"), parse_number("1/8", "rate")
    (0.8, 0.999, 0.125)
    """
    if fraction := _FRACTION.fullmatch(text.strip()):
        return int(fraction[1]) / int(fraction[2])
    digits = _normalise_number(text.strip().removesuffix("%"))
    if not _NUMBER.fullmatch(digits):
        raise _make_number_error(text, name, "a number such as 0.8 or 80%")
    return validation.check_number(Decimal(digits).scaleb(-2 if "%" in text else 0), name)


def parse_count(text: str, name: str) -> int:
    """Parse a non-negative integer, which may have thousands separators or an exponent.

    >>> parse_count("1,200", "n"), parse_count("1e9", "n")
    (1200, 1000000000)
    """
    digits = _normalise_number(text)
    if _AMBIGUOUS_INTEGER.fullmatch(digits):
        integer_part = digits.removesuffix(".000")
        raise InputError(
            "ambiguous-number",
            t"{Option(name)} is {digits}, which is ambiguous. "
            t"Write {integer_part} or {integer_part}000.",
            values=[text],
        )
    if not _NUMBER.fullmatch(digits):
        raise _make_number_error(text, name, "a whole number such as 7, 1,200 or 1e9")
    return validation.check_count(Decimal(digits), name)


def parse_effective_count(text: str, name: str) -> float:
    """Parse a count that may have a fractional part.

    >>> parse_effective_count("5,000", "per_day"), parse_effective_count("0.5", "per_day")
    (5000, 0.5)
    """
    is_fractional = "." in text and not text.endswith(".000")
    return parse_number(text, name) if is_fractional else parse_count(text, name)


def parse_counts(text: str) -> tuple[int, int]:
    """Parse "k/n" or "k of n" into successes and trials, without reducing the fraction.

    >>> parse_counts("6/8"), parse_counts("7 of 10")
    ((6, 8), (7, 10))
    """
    parts = _OUT_OF.sub("/", text).split("/")
    if len(parts) != 2:
        raise InputError(
            "invalid-counts-text",
            f"Write counts as successes/trials, such as 7/10, not {quote_value(text)}.",
            values=[text],
        )
    k, n = parts
    with prefix_errors(f"In {quote_value(text)}: "):
        return validation.check_counts(
            parse_count(k, "the number of successes"), parse_count(n, "the number of trials")
        )


def parse_arm(text: str) -> tuple[str, int, int]:
    """Parse "name=k/n" into the name, successes and trials. An omitted name is empty.

    >>> parse_arm("new=7/10"), parse_arm("7/10")
    (('new', 7, 10), ('', 7, 10))
    """
    name, _, counts = text.rpartition("=")
    return name.strip(), *parse_counts(counts)


def parse_samples(arguments: Sequence[str], *, split_tosses: bool = False) -> list[tuple[int, int]]:
    """Parse command-line `arguments` into the successes and trials of each sample.

    A sequence of tosses is one sample or, with `split_tosses`, a sample of one trial for each toss.

    >>> parse_samples(["7", "10"]), parse_samples(["7", "of", "10", "HTH"])
    ([(7, 10)], [(7, 10), (2, 3)])
    >>> parse_samples(["HT"], split_tosses=True)
    [(1, 1), (0, 1)]
    """
    samples = []
    for text in _join_split_samples(arguments):
        if not is_toss_sequence(text):
            samples.append(parse_counts(text))
        elif split_tosses:
            samples += [(outcome, 1) for outcome in parse_tosses(text)]
        else:
            outcomes = parse_tosses(text)
            samples.append((sum(outcomes), len(outcomes)))
    return samples


def parse_tosses(text: str) -> list[int]:
    """Parse a sequence of H and T, S and F, or 1 and 0, into 1 for success and 0 for failure.

    >>> parse_tosses("HTTHH"), parse_tosses("s, f, s"), parse_tosses("0110")
    ([1, 0, 0, 1, 1], [1, 0, 1], [0, 1, 1, 0])
    """
    symbols = re.sub(r"[\s,]", "", text).upper()
    for success, failure in _TOSS_SYMBOLS:
        if set(symbols) <= {success, failure}:
            return [int(symbol == success) for symbol in symbols]
    raise InputError(
        "invalid-tosses",
        f"{quote_value(text)} mixes notations for tosses. Use H and T, S and F, or 1 and 0, "
        "of which the first is the success.",
        values=[text],
    )


def parse_grid(text: str) -> tuple[int, float, float]:
    """Parse "N" or "START:STOP:STEP" into the number of points, the first point and the last.

    STOP is included if it is a whole number of steps from START.

    >>> parse_grid("1,000"), parse_grid("0.01:0.99:0.01")
    ((1000, 0.0, 1.0), (99, 0.01, 0.99))
    """
    parts = text.split(":")
    if len(parts) == 1:
        return parse_count(text, "The number of grid points"), 0.0, 1.0
    if len(parts) != 3:
        raise InputError(
            "invalid-range",
            f"Write a grid as a number of points or as START:STOP:STEP, not {quote_value(text)}.",
            values=[text],
        )
    start, stop, step = (
        validation.check_probability(parse_number(part, name), name)
        for part, name in zip(parts, ("START", "STOP", "STEP"), strict=True)
    )
    width = stop - start
    if not _MIN_RELATIVE_STEP * width < step <= width * (1 + _STEP_TOLERANCE):
        raise InputError(
            "invalid-range",
            f"The grid {quote_value(text)} needs a STEP above 0 that fits between START and STOP, "
            "as in 0.01:0.99:0.01.",
            values=[text],
        )
    step_count = int(width / step * (1 + _STEP_TOLERANCE))
    last_point = float(f"{start + step_count * step:.15g}")  # 15 digits drop the rounding error
    return step_count + 1, start, min(last_point, stop)


def parse_looks(texts: Sequence[str], n: int) -> Iterator[int]:
    """Yield the sample size at each interim analysis of a study of `n` trials.

    Commas separate items, unless reading them as thousands separators gives sizes of at most `n`.

    >>> list(parse_looks(["10,20", "30:40:5"], 50)), list(parse_looks(["1,200"], 2000))
    ([10, 20, 30, 35, 40], [1200])
    """
    for text in texts:
        try:
            is_single_item = all(parse_count(part, "looks") <= n for part in text.split(":"))
        except InputError:
            is_single_item = False
        for item in [text] if is_single_item else text.split(","):
            yield from _parse_look_range(item)


def is_file_argument(text: str) -> bool:
    """Return whether `text` ends in a file extension, and is not a flag."""
    return re.fullmatch(r"[^-].*\.[A-Za-z]{2,7}", text) is not None


def is_counts_argument(text: str) -> bool:
    """Return whether `text` has the form successes/trials, even if the numbers are invalid."""
    pattern = r"\s*([+\-−]?[0-9.][0-9.,_ eE+%-]*|nan|inf)?/[^/\\]*$"
    return re.match(pattern, _OUT_OF.sub("/", text)) is not None


def is_arm_argument(text: str) -> bool:
    """Return whether `text` has the form successes/trials, with or without "name=" before it."""
    return is_counts_argument(text.rpartition("=")[2])


def is_toss_sequence(text: str) -> bool:
    """Return whether `text` is a sequence of tosses, even if it mixes notations."""
    return _TOSSES.fullmatch(text) is not None


def _make_number_error(text: str, name: str, expected: str) -> InputError:
    """Create the error for `text` that is not the `expected` kind of number."""
    message = t"{Option(name)} must be {expected}, not {quote_value(text)}."
    return InputError("invalid-number", message, values=[text])


def _normalise_number(text: str) -> str:
    """Return `text` trimmed, with an ASCII minus sign and without thousands separators."""
    digits = text.strip().replace("−", "-")
    if _GROUPED_INTEGER.fullmatch(digits):
        return re.sub(f"[{_THOUSANDS_SEPARATORS}]", "", digits)
    return digits


def _join_split_samples(arguments: Sequence[str]) -> list[str]:
    """Join the `arguments` that a shell split from one sample: "H T H", "7 of 10" and "7 10"."""
    line = " ".join(arguments)
    tokens = line.split()
    if len(tokens) == 2 and all(_NUMBER.fullmatch(_normalise_number(token)) for token in tokens):
        # "1 10" is a pair of counts, while "0110 1101" can only be tosses.
        is_tosses = is_toss_sequence(line) and (line == "1 0" or re.search(r"\b0[01]", line))
        if not is_tosses:
            return ["/".join(tokens)]
    if all(len(argument) == 1 for argument in arguments) and is_toss_sequence(line):
        return [line]
    # NUL marks the boundaries, since no command-line argument can contain it.
    return re.sub(r"(?i)\0((out\0)?of|/)\0", "/", "\0".join(arguments)).split("\0")


def _parse_look_range(text: str) -> range:
    """Parse "N", "FIRST:LAST" or "FIRST:LAST:STEP". LAST is inclusive."""
    match [parse_count(part, "looks") for part in text.split(":")]:
        case [look]:
            return range(look, look + 1)
        case [first, last] if first <= last:
            return range(first, last + 1)
        case [first, last, step] if first <= last and step:
            return range(first, last + 1, step)
    raise InputError(
        "invalid-range",
        t"Write a range of {Option('looks')} as FIRST:LAST or FIRST:LAST:STEP, such as 10:35 or "
        t"10:35:5, not {quote_value(text)}.",
        values=[text],
    )
