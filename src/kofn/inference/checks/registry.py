"""The checks of a comparison that need only a `CheckContext`."""

from kofn.inference.checks.allocation_drift import check_allocation_drift
from kofn.inference.checks.arm_layout import report_arm_layout
from kofn.inference.checks.combined_arms import check_combined_arms
from kofn.inference.checks.shared_units import check_shared_units
from kofn.inference.checks.unused_strata import check_clustered_matched_rows, check_unused_strata

DATA_CHECKS = (
    report_arm_layout,
    check_shared_units,
    check_combined_arms,
    check_clustered_matched_rows,
    check_allocation_drift,
    check_unused_strata,
)
"""The checks that `compare` runs on counts, in the order of their diagnostics."""
