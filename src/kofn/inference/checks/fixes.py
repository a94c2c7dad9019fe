"""Fixes that several checks offer."""

from collections.abc import Sequence

from kofn.aggregation.counts import Counts
from kofn.aggregation.options import to_option_value
from kofn.core.diagnostics import Fix
from kofn.core.messages import quote_value


def make_within_fix(description: str, within: Sequence[str], column: str) -> Fix:
    """Create the fix that appends `column` to the present stratum columns `within`."""
    return Fix(description, "tally", {"within": to_option_value([*within, column])})


def make_cluster_pairing_fix(within: Sequence[str], cluster_column: str) -> Fix:
    """Create the fix that moves `cluster_column` from `cluster` to `within`."""
    options = {"within": to_option_value([*within, cluster_column]), "cluster": None}
    return Fix(f"Pair the arms by {quote_value(cluster_column)}", "tally", options)


def make_independence_fix(description: str, cluster_column: str | None = None) -> Fix:
    """Create the fix that sets `rows="sum"`, and removes any `cluster`, which would conflict."""
    removed = {"cluster": None} if cluster_column else {}
    return Fix(description, "tally", {"rows": "sum", **removed})


def make_ignore_fix(description: str, counts: Counts, code: str) -> Fix:
    """Create the fix that makes `compare` dismiss `code`, beside those already dismissed."""
    return Fix(description, "compare", {"ignore": to_option_value([*counts._ignored_checks, code])})
