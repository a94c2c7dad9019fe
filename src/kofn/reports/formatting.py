"""Formatting of verdicts, counts and rounded values for sentences."""

from kofn.core import rounding

MAX_DESCRIBED_RESULTS = 4
"""Up to this many results get a sentence each. More are summarised by their range."""

_VERDICT_VERBS = frozendict(
    {
        "pass": ("passes", "pass"),
        "fail": ("fails", "fail"),
        "undecided": ("needs more data", "need more data"),
    }
)


def get_verdict_verb(verdict: str, *, plural: bool) -> str:
    """Return the verb phrase for `verdict`, such as "needs more data"."""
    singular_form, plural_form = _VERDICT_VERBS[verdict]
    return plural_form if plural else singular_form


def prefix_relation(text: str) -> str:
    """Put a relation sign before the rounded number `text`, which may be a bound.

    >>> prefix_relation("0.344"), prefix_relation("<1e-300")
    ('= 0.344', '< 1e-300')
    """
    return f"{text[0]} {text[1:]}" if text[0] in "<>" else f"= {text}"


def format_expected_count(mean: float) -> str:
    """Format the mean or sd of a count: two digits below 1, and one decimal below 100.

    >>> [format_expected_count(mean) for mean in (7.61549, 0.01234, 12345.6)]
    ['7.6', '0.012', '12,346']
    """
    if mean < 1:
        return rounding.format_number(mean, 2)
    return rounding.format_count(round(mean, 1 if mean < 100 else 0))
