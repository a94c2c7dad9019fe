"""The grammar of thousands separators, shared by typed arguments and table cells.

The patterns are strings, in the syntax that Python, Rust, RE2 and Java share, since dataframe
engines run them too. They have no anchors and no capturing groups.
"""

_LEADING_GROUP = "[1-9][0-9]{0,2}"


def make_grouped_pattern(separators: str, *, allows_lakhs: bool = False) -> str:
    """Return the pattern of an unsigned integer whose digits are grouped by any of `separators`.

    Args:
        separators: The characters that may stand between groups.
        allows_lakhs: Whether inner groups may have two digits, as in the Indian 12,34,567.
    """
    inner_length = "2,3" if allows_lakhs else "3"
    return f"{_LEADING_GROUP}(?:[{separators}][0-9]{{{inner_length}}})*[{separators}][0-9]{{3}}"


def make_ambiguous_pattern(decimal_marks: str) -> str:
    """Return the pattern of a number such as 12.000, which is whole both as 12 and as 12000."""
    return f"{_LEADING_GROUP}[{decimal_marks}]000"
