"""The bias of pooled differences where the arms' shares of the trials vary between strata."""

from typing import NamedTuple

import numpy as np

from kofn.core import rounding
from kofn.core.messages import quote_value
from kofn.inference.checks.context import CheckContext
from kofn.inference.comparisons.strata import Cells, estimate_stratified_differences
from kofn.numerics.arrays import Floats, ignore_float_errors

_MAX_BIAS = 0.5  # in sds of a difference; a smaller bias leaves a 95% interval over 92% coverage


class PoolingBias(NamedTuple):
    """The difference from the baseline that pooling moves by the most standard deviations.

    Attributes:
        arm_index: Its arm.
        pooled: The difference with the strata pooled.
        stratified: The difference within them, or NaN if its arms share none.
        sd: The standard deviation of `pooled`.
    """

    arm_index: int
    pooled: float
    stratified: float
    sd: float

    @property
    def is_material(self) -> bool:
        """Whether the bias is at least `_MAX_BIAS` standard deviations."""
        return abs(self.stratified - self.pooled) >= _MAX_BIAS * self.sd

    def describe(self, context: CheckContext, column: str) -> str:
        """Return a sentence that gives both differences, for the strata in `column`."""
        names = context.arm_counts.names
        pooled, stratified = (
            rounding.format_estimate(value, self.sd) for value in (self.pooled, self.stratified)
        )
        return (
            f"The arms' shares of the trials change with {quote_value(column)}, which biases their "
            f"totals: {quote_value(names[self.arm_index])} minus "
            f"{quote_value(names[context.baseline_index])} is {pooled} in total, but {stratified} "
            f"within each {quote_value(column)}."
        )


@ignore_float_errors
def estimate_pooling_bias(
    pooled_cells: Cells, stratified_differences: Floats, baseline_index: int
) -> PoolingBias:
    """Compare each arm's `stratified_differences` with its difference in `pooled_cells`."""
    pooled = estimate_stratified_differences(pooled_cells, baseline_index)
    sds: Floats = np.sqrt(pooled.variance)
    biases: Floats = abs(stratified_differences - pooled.difference) / sds
    arm = int(np.nan_to_num(biases).argmax())
    return PoolingBias(
        arm, float(pooled.difference[arm]), float(stratified_differences[arm]), float(sds[arm])
    )
