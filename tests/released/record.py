"""Record the results of a release: `python -m tests.released.record VERSION`.

`test_released.py` calls the same `run_*`, `evaluate_*` and `read_*` functions, and compares their
return values with the records. Error messages and notes are never recorded.

An example step has a `command` or `python` source, and whichever of these fields apply:

    exit_status: The command's exit status.
    table: The command's `--json` output, as `serialize_rows` returns it.
    printed: The numbers on standard output, or in the repr of a result object, in order.
    value: The Python expression's value, as `serialize_value` returns it.
    raises: The class name of the exception that the Python source raises.
    changed: For each field that holds a later release's result, that release and its reason.
"""

import argparse
import ast
import contextlib
import doctest
import io
import json
import math
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from unittest import mock

import numpy as np
from matplotlib import pyplot
from starlette.testclient import TestClient

import kofn
from kofn.web.app import create_app
from kofn.web.fields import Fields
from kofn.web.state import parse_page_state
from tests.docs import pages
from tests.released import inputs

RELEASES_DIRECTORY = Path(__file__).parent
TABLE_SUFFIXES = ["csv", "json", "parquet", "xlsx"]
NUMBER_PATTERN = re.compile(r"(?:(?<![\w.])-)?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?:e[-+]?\d+)?")

_MAX_ROW_COUNT = 24
_TERMINAL_SIZE = {"COLUMNS": "80", "LINES": "24"}  # the printed columns depend on the width
_NOTE_SOURCE_PATTERN = re.compile(r"\bnotes\b|\bexcept\b")


def extract_numbers(text: str) -> str:
    """Return the numbers in `text`, separated by spaces and without thousands separators."""
    return " ".join(NUMBER_PATTERN.findall(text.replace("−", "-"))).replace(",", "")


def serialize_rows(rows: list[dict]) -> dict:
    """Return the row count, and the columns of at most `_MAX_ROW_COUNT` evenly spaced rows."""
    indices = np.linspace(0, len(rows) - 1, min(len(rows), _MAX_ROW_COUNT)).round().astype(int)
    columns = {name: [rows[index][name] for index in indices] for name in rows[0]} if rows else {}
    return {"row_count": len(rows), "columns": serialize_value(columns)}


def serialize_value(value: object) -> object:
    """Convert `value` to JSON data at full precision, or to None if it has no numeric content."""
    match value:
        case np.ndarray() | np.generic():
            return serialize_value(value.tolist())
        case float() if not math.isfinite(value):
            return str(value)
        case bool() | int() | float() | str():
            return value
        case kofn.Table():
            return serialize_rows(value.to_dicts())
        case kofn.Comparison():
            return serialize_value(value.table())
        case kofn.Counts():
            names = ["labels", "k", "n", "design_effect"]
            return {name: serialize_value(getattr(value, name)) for name in names}
        case kofn.Distribution():
            return {"mean": float(value.mean()), "sd": float(value.std())}
        case kofn.Region():
            return serialize_value({"intervals": value.intervals, "mass": value.mass})
        case Mapping():
            return {str(key): serialize_value(item) for key, item in value.items()}
        case list() | tuple():
            return [serialize_value(item) for item in value]
    return None


def run_command_step(command: str) -> dict:
    """Run `command` as documented, and again with `--json` and without `--out`."""
    argv = pages.parse_command(command)
    result = pages.run_cli(argv)
    record = {"exit_status": result.exit_status, "printed": extract_numbers(result.stdout)}
    if "--json" not in argv and result.stdout:
        while "--out" in argv:
            index = argv.index("--out")
            del argv[index : index + 2]
        result = pages.run_cli([*argv, "--json"])
    else:
        del record["printed"]  # empty, or the same as `table`
    if result.stdout:
        record["table"] = serialize_rows(json.loads(result.stdout))
    return record


def run_python_step(source: str, namespace: dict) -> dict:
    """Execute `source` in `namespace`, and return its numbers or its exception's class name."""
    match ast.parse(source).body:
        case [ast.Expr()]:
            mode = "eval"
        case _:
            mode = "exec"
    stdout = io.StringIO()
    try:
        with contextlib.redirect_stdout(stdout):
            value = eval(compile(source, "<example>", mode), namespace)
    except (kofn.InputError, kofn.AccuracyError) as error:
        # The public base class is recorded, so that a later release may raise a subclass.
        return {"raises": "InputError" if isinstance(error, kofn.InputError) else "AccuracyError"}
    if _NOTE_SOURCE_PATTERN.search(source):  # its output is the text of a note or an error
        return {}
    text = stdout.getvalue()
    if type(value).__module__.startswith("kofn."):
        text += _format_without_notes(value)
    record = {"printed": extract_numbers(text) or None, "value": serialize_value(value)}
    return {field: content for field, content in record.items() if content is not None}


def _format_without_notes(result: object) -> str:
    """Return `repr(result)` up to the first note."""
    return re.split(r"^Note: ", repr(result), flags=re.MULTILINE)[0]


def run_steps(steps: Iterable[dict], working_directory: Path) -> list[dict]:
    """Run one page's `steps` in order in `working_directory`, and return a record for each."""
    namespace: dict = {}
    records = []
    with (
        pages.enter_example_directory(working_directory),
        mock.patch.dict(os.environ, _TERMINAL_SIZE),
    ):
        for step in steps:
            if command := step.get("command"):
                records.append({"command": command} | run_command_step(command))
            else:
                source = step["python"]
                records.append({"python": source} | run_python_step(source, namespace))
            if len(pyplot.get_fignums()) > 10:  # matplotlib warns at 20 open figures
                pyplot.close(pyplot.get_fignums()[0])
    return records


def evaluate_prior(text: str) -> dict:
    """Parse the prior `text`, and return its `str`, mean, standard deviation and 0.3 quantile."""
    prior = kofn.prior(text)
    record = {"text": text, "mean": prior.mean(), "sd": prior.std(), "q30": prior.ppf(0.3)}
    return serialize_value(record | {"str": str(prior)})


def read_saved_table(path: Path) -> dict:
    """Return the labels and counts that `kofn.tally` reads from the saved table at `path`."""
    counts = kofn.tally(path, successes="k", trials="n", by="lot")
    return serialize_value({"lot": counts.labels["lot"], "k": counts.k, "n": counts.n})


def evaluate_address(query: str) -> dict:
    """Return the explorer's rounded `headline` and full-precision `results` for `query`."""
    response = TestClient(create_app({}), base_url="http://127.0.0.1").get(f"/view?{query}")
    response.raise_for_status()
    cells = re.findall(r"<td data-name=[^>]*>([^<]*)", response.json()["parts"]["headline"])
    state = parse_page_state(Fields.from_query(query))  # `/view` rounds to about three digits
    summaries = [
        posterior._summarise(state.summary_options) for posterior in state.posteriors.values()
    ]
    names = ["mean", "sd", "lower", "upper", "prob"]
    results = [{name: row[name] for name in names if name in row} for row in summaries]
    headline = extract_numbers(" ".join(cells))
    return {"query": query, "results": serialize_value(results), "headline": headline}


def collect_steps(page: Path) -> list[dict]:
    """Return the table commands of README.md, then the code block examples of `page` in order."""
    commands = pages.find_table_commands(page) if page.name == "README.md" else []
    steps = [{"command": command} for command in commands]
    for language, body in pages.find_code_blocks(page):
        if language == "console":
            steps += [{"command": command} for command, _ in pages.COMMAND_PATTERN.findall(body)]
        elif language == "python":
            sources = [example.source for example in doctest.DocTestParser().get_examples(body)]
            steps += [{"python": source} for source in sources or [body]]
    return steps


def format_record(record: dict) -> str:
    return json.dumps(record, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def format_records(records: Iterable[dict]) -> str:
    """Format `records` as a JSON array with one record per line."""
    return "[\n" + ",\n".join(map(format_record, records)) + "\n]"


def format_examples(examples: Mapping[str, list[dict]]) -> str:
    """Format the records of each page as a JSON object with one record per line."""
    entries = (f'"{name}": {format_records(records)}' for name, records in examples.items())
    return "{\n" + ",\n".join(entries) + "\n}"


def record_release(output_directory: Path) -> None:
    """Write the imported release's records to `output_directory`, which must not exist."""
    examples = {}
    for page in pages.PAGES:
        if steps := collect_steps(page):
            with tempfile.TemporaryDirectory() as working_directory:
                examples[page.name] = run_steps(steps, Path(working_directory))
    # Users store both the text that they type and the text that `str` returns.
    serialized_priors = [str(kofn.prior(text)) for text in inputs.PRIOR_TEXTS]
    prior_texts = dict.fromkeys([*inputs.PRIOR_TEXTS, *serialized_priors])
    contents = {
        "examples.json": format_examples(examples),
        "priors.jsonl": "\n".join(format_record(evaluate_prior(text)) for text in prior_texts),
        "addresses.json": format_records(map(evaluate_address, inputs.QUERIES)),
        "table-contents.json": format_record(inputs.TABLE),
    }
    output_directory.mkdir()
    for name, content in contents.items():
        (output_directory / name).write_text(content + "\n", encoding="utf-8")
    counts = kofn.Counts(inputs.TABLE["k"], inputs.TABLE["n"], labels={"lot": inputs.TABLE["lot"]})
    estimates = kofn.estimate(counts, above=0.5, certainty=0.95)
    for suffix in TABLE_SUFFIXES:
        estimates.save(output_directory / f"table.{suffix}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Record the results of a release.")
    parser.add_argument("version", choices=[kofn.__version__], help="must equal kofn.__version__")
    output_directory = RELEASES_DIRECTORY / parser.parse_args().version
    if output_directory.exists():
        parser.error(f"{output_directory} exists. Delete it to record this version again.")
    record_release(output_directory)


if __name__ == "__main__":
    main()
