"""Compare current results with each release's records. `record.py` documents their format."""

import json
import math

import pytest

from tests.released import record

RELATIVE_TOLERANCE = 1e-9
ZERO_TOLERANCE = 1e-15
"""Absolute tolerance for a recorded 0 only, so that tail probabilities keep relative accuracy."""
VERSIONS = sorted(path.parent.name for path in record.RELEASES_DIRECTORY.glob("*/examples.json"))


def load_records(version, file_name):
    text = (record.RELEASES_DIRECTORY / version / file_name).read_text(encoding="utf-8")
    if file_name.endswith(".jsonl"):
        return [json.loads(line) for line in text.splitlines()]
    return json.loads(text)


def parametrize_records(file_name):
    parameters = [
        pytest.param(expected, id=f"{version}-{index}")
        for version in VERSIONS
        for index, expected in enumerate(load_records(version, file_name))
    ]
    return pytest.mark.parametrize("expected", parameters)


def is_close(actual, expected):
    absolute_tolerance = ZERO_TOLERANCE if expected == 0 else 0
    return math.isclose(actual, expected, rel_tol=RELATIVE_TOLERANCE, abs_tol=absolute_tolerance)


def is_equivalent_text(actual, expected):
    """Return whether two strings are equal, with their numbers compared by `is_close`."""
    pattern = record.NUMBER_PATTERN
    return pattern.split(actual) == pattern.split(expected) and all(
        is_close(*(float(token.replace(",", "")) for token in tokens))
        for tokens in zip(pattern.findall(actual), pattern.findall(expected), strict=True)
    )


def find_mismatches(actual, expected, path=""):
    """Yield a message for each difference. Extra keys in `actual`, such as new columns, pass."""
    match actual, expected:
        case dict(), dict():
            for key in expected:
                if key in actual:
                    yield from find_mismatches(actual[key], expected[key], f"{path}.{key}")
                else:
                    yield f"{path}.{key}: missing"
            return
        case list(), list() if len(actual) == len(expected):
            for index, items in enumerate(zip(actual, expected, strict=True)):
                yield from find_mismatches(*items, f"{path}[{index}]")
            return
        case (int() | float(), float()) | (float(), int()):
            is_match = is_close(actual, expected)
        case str(), str():
            is_match = is_equivalent_text(actual, expected)
        case _:
            is_match = actual == expected
    if not is_match:
        yield f"{path}:\n  expected {expected!r}\n  actual   {actual!r}"


def find_step_mismatches(actual, expected):
    source = (expected.get("command") or expected["python"]).strip()
    if "raises" in actual and "raises" not in expected:
        return [f"{source}\nraised {actual['raises']}"]
    fields = {field: content for field, content in expected.items() if field != "changed"}
    return [f"{source}\n{mismatch}" for mismatch in find_mismatches(actual, fields)]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param(steps, id=f"{version}-{page_name}")
        for version in VERSIONS
        for page_name, steps in load_records(version, "examples.json").items()
    ],
)
def test_examples_keep_exit_statuses_and_numbers(steps, tmp_path):
    mismatches = [
        mismatch
        for actual, expected in zip(record.run_steps(steps, tmp_path), steps, strict=True)
        for mismatch in find_step_mismatches(actual, expected)
    ]
    assert not mismatches, "\n\n".join(mismatches)


@parametrize_records("priors.jsonl")
def test_prior_text_parses_to_same_distribution(expected):
    actual = record.evaluate_prior(expected["text"])
    assert list(find_mismatches(actual, expected)) == [], expected["text"]


@pytest.mark.parametrize("suffix", record.TABLE_SUFFIXES)
@pytest.mark.parametrize("version", VERSIONS)
def test_saved_table_keeps_labels_and_counts(version, suffix):
    actual = record.read_saved_table(record.RELEASES_DIRECTORY / version / f"table.{suffix}")
    assert actual == load_records(version, "table-contents.json")


@parametrize_records("addresses.json")
def test_explorer_address_keeps_numbers(expected):
    actual = record.evaluate_address(expected["query"])
    assert list(find_mismatches(actual, expected)) == [], expected["query"]


@pytest.mark.parametrize(
    ("actual", "expected", "mismatch_count"),
    [
        ({"value": 0.5 + 1e-10, "printed": "1"}, {"value": 0.5}, 0),
        ({"value": 0.5 + 1e-8}, {"value": 0.5}, 1),
        ({"value": 2e-40}, {"value": 1e-40}, 1),
        ({"value": [1]}, {"value": [1, 2]}, 1),
        ({"value": "pass"}, {"value": "fail"}, 1),
        ({"printed": "7 0.667"}, {"printed": "7 0.668"}, 1),
        ({"printed": "7"}, {"printed": "7 10"}, 1),
        ({"exit_status": 2}, {"exit_status": 0}, 1),
        ({"raises": "InputError"}, {}, 1),
        ({}, {"raises": "InputError"}, 1),
    ],
)
def test_find_step_mismatches(actual, expected, mismatch_count):
    step = {"python": "pass"}
    assert len(find_step_mismatches(step | actual, step | expected)) == mismatch_count
