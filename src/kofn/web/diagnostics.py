"""Diagnostics for the browser: the fields that an error is about, and the JSON form of both."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kofn.core.diagnostics import Diagnostic, format_message
from kofn.core.errors import DiagnosticError, InputError
from kofn.core.messages import NO_VALUE, Option


class FieldError(InputError):
    """An error in the page's fields.

    Attributes:
        fields: The fields that could be at fault. The page marks the one edited last, or else the
            first.
    """

    fields: Sequence[str] = ()


@contextmanager
def attribute_errors_to_fields(*fields: str) -> Iterator[None]:
    """Raise the block's errors as a `FieldError` for `fields`, unless they already name some."""
    try:
        yield
    except FieldError:
        raise
    except DiagnosticError as error:
        field_error = FieldError.from_diagnostics(error.diagnostics)
        field_error.fields = fields
        raise field_error from None


def encode_diagnostic(diagnostic: Diagnostic) -> dict[str, object]:
    """Return the code, message and fixes of `diagnostic`, with options spelled as field labels."""
    return {
        "code": diagnostic.code,
        "message": format_message(diagnostic, _format_option),
        "fixes": [
            {"description": fix.description, "options": dict(fix.options)}
            for fix in diagnostic.fixes
        ],
    }


def _format_option(option: Option) -> str:
    label = option.name.replace("_", " ")
    return label if option.value is NO_VALUE else f"{label} {option.value}"
