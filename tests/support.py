"""Assertions on diagnostics, shared by all tests."""

from contextlib import contextmanager

import pytest

import kofn


def get_codes(source):
    """Return the codes of the diagnostics of a result, counts, a report or an exception."""
    return [diagnostic.code for diagnostic in source.diagnostics]


def get_diagnostic(source, code):
    """Return the first diagnostic of `source` with `code`, and fail if there is none."""
    assert code in get_codes(source), [(item.code, item.message) for item in source.diagnostics]
    return next(diagnostic for diagnostic in source.diagnostics if diagnostic.code == code)


def get_fix_options(diagnostic):
    """Return the options of each fix, as dictionaries."""
    return [dict(fix.options) for fix in diagnostic.fixes]


@contextmanager
def raises_code(code, error_type=kofn.InputError, **expected):
    """Assert that the block raises a diagnostic with `code` and the `expected` attributes.

    `fixes` is compared with the options of each fix, and `values` as a list. The context's value is
    pytest's `ExceptionInfo`.
    """
    with pytest.raises(error_type) as caught:
        yield caught
    diagnostic = get_diagnostic(caught.value, code)
    actual = vars(diagnostic) | {
        "fixes": get_fix_options(diagnostic),
        "values": list(diagnostic.values),
    }
    assert {name: actual[name] for name in expected} == expected
