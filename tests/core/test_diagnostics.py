"""Messages, diagnostics, errors and limits as values."""

import copy
import pickle

import pytest

import kofn
from kofn.core.diagnostics import format_error, format_note
from kofn.core.errors import prefix_errors
from kofn.core.limits import WORK_BUDGET, check_size, check_work
from kofn.core.messages import Message, Option, find_closest, join_messages
from tests.support import get_codes, raises_code

FIX = kofn.Fix("Pair the arms", "tally", {"within": ["day", "site"], "cluster": None})
DIAGNOSTIC = kofn.Diagnostic(
    "example", t"{Option('out_of', 5)} is small.", fixes=[FIX], advice=t"Set {Option('by')}.", row=3
)


@pytest.mark.parametrize(
    ("option", "keyword", "flag"),
    [
        (Option("fill_down"), "fill_down", "--fill-down"),
        (Option("fill_down", True), "fill_down=True", "--fill-down"),
        (Option("header", False), "header=False", "--no-header"),
        (Option("above", 0), "above=0", "--above 0"),
        (Option("where", "a b"), 'where="a b"', '--where "a b"'),
        (Option("where", "a=$x"), 'where="a=$x"', "--where 'a=$x'"),
        (Option("by", ("a", "b")), 'by=["a", "b"]', "--by a --by b"),
    ],
)
def test_option_is_spelled_for_python_and_shell(option, keyword, flag):
    assert (option.to_keyword(), option.to_flag()) == (keyword, flag)


def test_nested_messages_keep_options_and_leave_user_text():
    user_text = "out_of={x}"
    options = join_messages(" or ", [Option("out_of"), t"{Option('by', 'lot')}"])
    message = Message(t"{user_text!r} in {1234:,} rows: use {options}.")
    assert message == "'out_of={x}' in 1,234 rows: use out_of or by=\"lot\"."
    assert message.render(Option.to_flag) == "'out_of={x}' in 1,234 rows: use --out-of or --by lot."


def test_fixes_are_inline_in_notes_and_listed_in_errors():
    message = "out_of=5 is small. Set by."
    fix = 'Pair the arms: tally(..., within=["day", "site"]) without cluster'
    assert str(DIAGNOSTIC) == format_note(DIAGNOSTIC) == f"{message} {fix}."
    assert format_error(DIAGNOSTIC) == f"{message}\n  {fix}"


@pytest.mark.parametrize("error_type", [kofn.InputError, kofn.AccuracyError])
def test_error_pickles_with_all_diagnostics(error_type):
    error = error_type.from_diagnostics([DIAGNOSTIC, kofn.Diagnostic("other", "Second.")])
    for clone in (pickle.loads(pickle.dumps(error)), copy.deepcopy(error)):
        assert (type(clone), clone.diagnostics) == (error_type, error.diagnostics)
        assert str(clone) == str(error)
        assert clone.diagnostics[0].message.render(Option.to_flag) == "--out-of 5 is small."


def test_diagnostic_is_immutable_and_hashable():
    assert len({DIAGNOSTIC, copy.replace(DIAGNOSTIC), copy.replace(DIAGNOSTIC, row=4)}) == 2
    with pytest.raises(AttributeError):
        DIAGNOSTIC.code = "other"
    with pytest.raises(TypeError):
        FIX.options["by"] = "lot"


def test_prefix_keeps_code_fixes_and_row():
    with pytest.raises(kofn.InputError) as caught, prefix_errors("In a.csv: "):
        raise kofn.InputError.from_diagnostics([DIAGNOSTIC])
    (diagnostic,) = caught.value.diagnostics
    assert (get_codes(caught.value), diagnostic.fixes, diagnostic.row) == (["example"], (FIX,), 3)
    assert str(caught.value).startswith("In a.csv: out_of=5")


def test_limits_are_inclusive():
    unit_cost = WORK_BUDGET / 15_000
    check_work("The task", 15_000, "pieces", unit_cost=unit_cost, advice="")
    with raises_code("work-limit", values=[15_001, 15_000]):
        check_work("The task", 15_001, "pieces", unit_cost=unit_cost, advice="")
    check_size("The list", 3, 3, "items", advice="")
    with raises_code("size-limit", values=[4, 3]):
        check_size("The list", 4, 3, "items", advice="")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("germinted", "Germinated"), ("enraiz", "Enraizamiento (%)"), ("bata", "beta"), ("day", None)],
)
def test_closest_choice_is_completion_or_typo(text, expected):
    choices = ["Germinated", "Tratamiento", "Enraizamiento (%)", "beta", "dish"]
    assert find_closest(text, choices) == expected
