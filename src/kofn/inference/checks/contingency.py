"""Pearson's χ² tests on the cells of a stratified comparison."""

import numpy as np
lazy from scipy import special

from kofn.inference.comparisons.strata import Cells, number_combinations
from kofn.numerics.arrays import Floats, Ints

_ALLOCATION_P_VALUE = 0.001  # strict, since every log with a date is tested


def has_constant_allocation(cells: Cells) -> bool:
    """Return whether the arms' shares of the trials are compatible with equality across strata."""
    p_value = _compute_independence_p_value(cells.stratum_index, cells.arm_index, cells.n)
    return p_value >= _ALLOCATION_P_VALUE


def compute_rate_homogeneity_p_value(cells: Cells) -> float:
    """Return the p-value for one success rate, pooled over the arms, in every stratum."""
    stratum_index = np.tile(cells.stratum_index, 2)
    outcome_index = np.repeat([0, 1], len(cells.n))
    frequencies = np.append(cells.k, cells.n - cells.k)
    return _compute_independence_p_value(stratum_index, outcome_index, frequencies)


def _compute_independence_p_value(
    row_index: Ints, column_index: Ints, frequencies: Floats
) -> float:
    """Return Pearson's p-value for a sparse contingency table. Repeated entries are summed."""
    cell_index = number_combinations(row_index, column_index)
    row_totals = np.bincount(row_index, frequencies)
    column_totals = np.bincount(column_index, frequencies)
    df = (np.count_nonzero(row_totals) - 1) * (np.count_nonzero(column_totals) - 1)
    if df <= 0:
        return 1.0
    # X² = N·(Σ O²/(row total · column total) − 1), which needs only the non-empty cells.
    is_positive = frequencies > 0
    squares: Floats = frequencies * np.bincount(cell_index, frequencies)[cell_index]
    margin_products = row_totals[row_index] * column_totals[column_index]
    ratios: Floats = squares[is_positive] / margin_products[is_positive]
    statistic = float(frequencies.sum() * (ratios.sum() - 1))
    return float(special.chdtrc(df, max(statistic, 0)))
