"""Broadcasting of functions of flat arrays, by scipy's conventions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kofn.core import validation
from kofn.numerics.arrays import Floats


def apply_elementwise(function: Callable[[Floats], Any], values: ArrayLike, name: str) -> Any:
    """Apply `function` to the entries of `values` that are not NaN.

    Args:
        function: Maps a flat, non-empty array to an array of the same length.
        values: A number, or an array of any shape.
        name: The parameter's name, for the error if `values` is not numeric.

    Returns:
        A float for a number, and otherwise an array of the same shape. NaN stays NaN.
    """
    array = validation.check_numbers(values, name)
    result = np.full(array.shape, np.nan)
    is_number = ~np.isnan(array)
    if is_number.any():
        result[is_number] = function(array[is_number])
    return result if result.ndim else float(result)
