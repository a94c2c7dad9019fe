"""The law of diagnostics: applying any one fix removes the diagnostic and leaves some rows."""

import json

import pytest

import kofn
from kofn.cli import main
from tests.diagnostics.cases import load_cases
from tests.support import get_codes, get_diagnostic

CASES = load_cases()
COMMAND_CASES = [case for case in CASES if case.has_command]


def get_report(result):
    """Return the report of a result, or of the default estimates from counts."""
    return (kofn.estimate(result) if isinstance(result, kofn.Counts) else result).report()


def find_diagnostic(case, directory):
    """Run `case`, and return its diagnostic and whether that was raised, as opposed to noted."""
    try:
        return get_diagnostic(get_report(case.run(directory)), case.code), False
    except kofn.InputError as error:
        return get_diagnostic(error, case.code), True


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_each_fix_removes_its_diagnostic(case, tmp_path):
    diagnostic, _ = find_diagnostic(case, tmp_path)
    assert diagnostic.fixes
    for fix in diagnostic.fixes:
        result = case.apply_fix(fix).run(tmp_path)
        if isinstance(result, kofn.Counts):
            assert result.n.sum() > 0, fix
        if hasattr(result, "diagnostics"):
            report = get_report(result)
            assert case.code not in get_codes(report), fix
            assert len(report.table) > 0, fix


@pytest.mark.parametrize("case", COMMAND_CASES, ids=lambda case: case.code)
def test_command_line_offers_same_fixes_as_python(case, tmp_path, capsys):
    diagnostic, is_error = find_diagnostic(case, tmp_path)
    status = main([*case.to_arguments(tmp_path), "--json"])
    output = capsys.readouterr()
    assert status == (2 if is_error else 0), output.err
    assert all(fix.description in output.err for fix in diagnostic.fixes)
    if not is_error:
        return
    encoded = next(
        item for item in json.loads(output.out)["diagnostics"] if item["code"] == case.code
    )
    for fix, encoded_fix in zip(diagnostic.fixes, encoded["fixes"], strict=True):
        assert main(encoded_fix["arguments"]) == 0, encoded_fix
        expected_table = get_report(case.apply_fix(fix).run(tmp_path)).table
        assert json.loads(capsys.readouterr().out) == json.loads(expected_table.to_json())
