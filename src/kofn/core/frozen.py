"""Initialisation of frozen dataclasses that normalise their arguments or hold arrays."""

from typing import Any

import numpy as np


def set_fields(instance: object, /, **values: Any) -> None:
    """Set fields of a frozen dataclass while it is being created, making arrays read-only."""
    for value in values.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    vars(instance).update(values)
