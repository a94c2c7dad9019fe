"""The input that the checks of a comparison share."""

from typing import NamedTuple

from kofn.aggregation.counts import Counts, DataStructure
from kofn.inference.comparisons.arm_counts import ArmCounts


class CheckContext(NamedTuple):
    """The arms of a comparison, before any prior is applied."""

    arm_counts: ArmCounts
    baseline_index: int
    lower_is_better: bool

    @property
    def counts(self) -> Counts:
        """The counts that were passed to `compare`."""
        return self.arm_counts.counts

    @property
    def structure(self) -> DataStructure:
        """What `tally` recorded about the input rows."""
        return self.counts._structure
