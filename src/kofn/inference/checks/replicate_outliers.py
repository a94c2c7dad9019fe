"""The check for groups whose own replicates are overdispersed."""

import numpy as np

from kofn.aggregation.counts import Counts, get_group_names
from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import quote_values
from kofn.inference.design_effects import DISAGREEMENT_P_VALUE
from kofn.numerics.arrays import Bools

_MAX_NAMED_GROUPS = 10  # keeps the note to about three lines


def check_replicate_outliers(
    counts: Counts, is_outlier: Bools, replicate_noun: str, *, are_clusters: bool = False
) -> list[Diagnostic]:
    """Name the groups that `is_outlier` marks, from the largest design effect down.

    The false-alarm rate is 2.5% for each group of independent trials, and the note says so.

    Args:
        counts: The groups, with their design effects.
        is_outlier: For each group, whether its own replicates are overdispersed.
        replicate_noun: A plural, such as "rows".
        are_clusters: Whether `cluster` defines the replicates. It declares a correlation, so
            overdispersion in every group is no finding.
    """
    indices = np.flatnonzero(is_outlier)
    is_whole_table = len(counts) == 1 and not counts.labels
    if not len(indices) or is_whole_table or (are_clusters and is_outlier.all()):
        return []
    order = np.argsort(-counts.design_effect[indices], kind="stable")
    names = get_group_names(counts, indices[order])
    subject = quote_values(names, _MAX_NAMED_GROUPS)
    if len(names) > 1:
        subject = f"{len(names):,} of {len(counts):,} groups: {subject}"
    message = (
        f"The {replicate_noun} disagree with each other in {subject}. This check also names about "
        f"1 sound group in {1 / DISAGREEMENT_P_VALUE:.0f}, by chance."
    )
    return [Diagnostic("replicates-disagree", message, values=names)]
