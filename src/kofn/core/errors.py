"""The exceptions that kofn raises. Each holds one or more diagnostics."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from kofn.core.diagnostics import Diagnostic, Fix, add_prefix, format_error
from kofn.core.messages import Text


class DiagnosticError(Exception):
    """The base of kofn's exceptions. The arguments are those of `Diagnostic`.

    Attributes:
        diagnostics: Every problem that was found, the most important first.
    """

    diagnostics: tuple[Diagnostic, ...]

    def __init__(
        self,
        code: str,
        message: Text,
        *,
        fixes: Iterable[Fix] = (),
        row: int | None = None,
        column: str | None = None,
        values: Iterable[Any] = (),
    ) -> None:
        self._store([Diagnostic(code, message, fixes=fixes, row=row, column=column, values=values)])

    @classmethod
    def from_diagnostics(cls, diagnostics: Iterable[Diagnostic]) -> Self:
        """Create an exception that reports all of `diagnostics`."""
        error = cls.__new__(cls)
        error._store(diagnostics)
        return error

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_diagnostics, (self.diagnostics,), vars(self)

    def _store(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        self.args = ("\n".join(map(format_error, self.diagnostics)),)


class InputError(DiagnosticError, ValueError):
    """The input can't be used, is past a limit, or would give a misleading result."""


class AccuracyError(DiagnosticError, ArithmeticError):
    """The documented accuracy can't be reached, so no number is returned."""


@contextmanager
def prefix_errors(prefix: Text) -> Iterator[None]:
    """Put `prefix` before the message of each diagnostic that the block raises."""
    try:
        yield
    except DiagnosticError as error:
        error._store([add_prefix(diagnostic, prefix) for diagnostic in error.diagnostics])
        raise
