"""Collection of independent problems, so that one `InputError` reports them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from kofn.core.diagnostics import Diagnostic
from kofn.core.errors import InputError

MAX_DIAGNOSTICS = 20
"""The most problems in one error: about a screen of text."""


class ErrorCollector:
    """The `diagnostics` of failed checks, in the order in which they were added."""

    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []

    @contextmanager
    def capture_errors(self) -> Iterator[None]:
        """Store the diagnostics of an `InputError` that the block raises, and suppress it."""
        try:
            yield
        except InputError as error:
            self.diagnostics += error.diagnostics

    def raise_errors(self) -> None:
        """Raise `InputError` with the first `MAX_DIAGNOSTICS` distinct diagnostics, if any."""
        if distinct := list(dict.fromkeys(self.diagnostics)):
            raise InputError.from_diagnostics(distinct[:MAX_DIAGNOSTICS])
