"""Helpers that apply the fixes of a diagnostic to a call of `tally`."""

import pytest

import kofn
from tests.support import get_diagnostic


def get_error(code, tally_function, data, **options):
    """Call `tally_function`, and return the diagnostic with `code` that it must raise."""
    with pytest.raises(kofn.InputError) as caught:
        tally_function(data, **options)
    return get_diagnostic(caught.value, code)


def apply_fixes(diagnostic, tally_function, data, **options):
    """Return the `Counts` that each fix of `diagnostic` gives, when applied to `options`."""
    return [tally_function(data, **options | dict(fix.options)) for fix in diagnostic.fixes]


def sum_counts(counts):
    """Return the successes and the trials of all groups together."""
    return int(counts.k.sum()), int(counts.n.sum())


def sum_counts_after_fixes(code, tally_function, data, **options):
    """Assert that the call raises `code`, and return `sum_counts` after each of its fixes."""
    diagnostic = get_error(code, tally_function, data, **options)
    return list(map(sum_counts, apply_fixes(diagnostic, tally_function, data, **options)))
