"""The codes in the source, against the manual's table and the cases that apply their fixes."""

import ast
import re
from pathlib import Path

from kofn.core.ignore import STATISTICAL_CHECKS
from tests.diagnostics.cases import load_cases

ROOT = Path(__file__).parents[2]
CONSTRUCTORS = {"Diagnostic", "InputError", "AccuracyError"}
# tests/cli and tests/web apply the fixes of codes that only an interface can raise.
INTERFACE_PACKAGES = {"cli", "web"}


def iterate_nodes(node_type):
    """Yield each source file's package and every syntax node of `node_type` in it."""
    for path in (ROOT / "src" / "kofn").rglob("*.py"):
        package = path.relative_to(ROOT / "src" / "kofn").parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, node_type):
                yield package, node


def find_constructions():
    """Return the package, the code and whether it has fixes, for each diagnostic in the source."""
    return [
        (package, call.args[0].value, any(keyword.arg == "fixes" for keyword in call.keywords))
        for package, call in iterate_nodes(ast.Call)
        if getattr(call.func, "id", None) in CONSTRUCTORS and isinstance(call.args[0], ast.Constant)
    ]


def read_documented_codes():
    manual = (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    return re.findall(r"^\| `([a-z-]+)` \|", manual.partition("## Codes")[2], re.MULTILINE)


def test_manual_lists_each_code_once():
    codes = {code for _, code, _ in find_constructions()}
    assert sorted(read_documented_codes()) == sorted(codes)
    assert set(STATISTICAL_CHECKS) <= codes


def test_every_code_with_fixes_has_case():
    fixable_codes = {
        code
        for package, code, has_fixes in find_constructions()
        if has_fixes and package not in INTERFACE_PACKAGES
    }
    assert fixable_codes - {case.code for case in load_cases()} == set()


def test_no_option_is_formatted_by_f_string():
    """An f-string would show a Python object in place of a flag or of private text."""
    formatted_options = [
        ast.unparse(node)
        for _, node in iterate_nodes(ast.FormattedValue)
        if isinstance(node.value, ast.Call)
        if getattr(node.value.func, "id", None) in ("Option", "Private")
    ]
    assert formatted_options == []
