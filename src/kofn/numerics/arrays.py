"""Array types and floating-point constants."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type SortKeys = NDArray[np.complex128]
type Index = Ints | Bools | slice

EPSILON = float(np.finfo(np.float64).eps)
TINY = 1e-300
"""Replaces 0 in a divisor or a logarithm. It is just above the subnormal floats."""

ignore_float_errors = np.errstate(all="ignore")
"""A decorator for functions in which log 0 = −inf, 1/0 = inf and underflow are intended."""
