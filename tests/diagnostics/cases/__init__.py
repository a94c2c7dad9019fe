"""For each package, `CASES` holds a `Case` for every code that can carry fixes."""

import pkgutil
from importlib import import_module


def load_cases():
    """Return the cases of every module in this package."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [case for name in names for case in import_module(f"{__name__}.{name}").CASES]
