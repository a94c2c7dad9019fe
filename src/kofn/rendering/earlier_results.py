"""Recognition of the data files that any version of kofn has saved, by their column names."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
lazy import zipfile

lazy import polars as pl

lazy from kofn.rendering.workbook_preview import WorkbookPreview

_DISTINCTIVE_COLUMNS = (
    "k n mean sd median lower upper",  # estimates, shrinkage and posteriors
    "k n mle lower upper",  # likelihoods
    "k n method prior estimate lower upper",  # classical intervals
    "prior mean sd median mode lower upper",  # priors
    "prior_prob prior_odds posterior_odds bayes_factor",  # odds
    "prior likelihood product posterior",  # Bayes tables
    "arm mean prob_best expected_loss prob_beats_baseline",  # comparisons
    "stratum arm baseline_k baseline_n prob_beats_baseline",  # their strata
    "rate prob_success prob_early_stop expected_n",  # designs with one arm
    "baseline_rate rate prob_success",  # designs with two
)
"""A result has one of these sequences, in order, among its labels and its other columns."""

_COMPUTED_COLUMN = re.compile(
    r"(total_|baseline_)?[kn]|observed|mle|mean|sd|var|median|mode|lower|upper|pieces|verdict"
    r"|(prior_)?prob|prob_(best|beats_baseline|success|early_stop|futility|efficacy)"
    r"|prior|likelihood|product|posterior|(prior|posterior)_odds|bayes_factor(_of_prior)?"
    r"|log_evidence|conflict|design_effect|effective_n(_elir)?|predicted_(mean|lower|upper)"
    r"|method|estimate|null|p_value|alternative|expected_(loss|n)"
    r"|(difference|ratio|lift)(_lower|_upper)?|(baseline_)?rate|success|interim|decision|days"
)
"""The columns that can follow the last of a result's distinctive ones. A user added any other."""

_PLAIN_HEADER = re.compile(
    r"mean sd median mode lower upper( pieces)?( prob)?"  # the summary of a distribution
    r"|k probability( simulated)?|mean lower upper( prob)?"  # predictions
    r"|n futility success|baseline_successes success"  # boundaries
    r"|n width level( days)?"  # plans for precision
)
"""The whole headers of the results whose column names could also occur in a user's data."""

_MIXTURE_WEIGHT_HEADER = ["component", "weight"]  # only ever on a further sheet

_NOTE_NAMES = frozenset({"Made with", "Command", "Data", "Prior", "Interval", "Note"})
"""The sheet of notes has one of these in its first column, unless it is empty."""

_MAX_NOTE_ROWS = 100  # that are searched for such a name
_MAX_CSV_HEADER_LENGTH = 2**20  # characters
_JSON_READ_LENGTHS = 2**16, 2**25  # characters; a row can hold the text of a very long prior
_JSON_ROWS_START = re.compile(r"\s*\[\s*(?=\{)")


def has_user_data(path: Path, suffix: str) -> bool:
    """Return whether the file at `path` may hold anything but an earlier result.

    Only the start of the file is read. One that can't be read may hold anything.

    Args:
        path: An existing file.
        suffix: The lower-case suffix of its format. Figures and documents hold no data.
    """
    is_result = _RECOGNISER_BY_SUFFIX.get(suffix)
    if is_result is None or not path.stat().st_size:
        return False
    try:
        return not is_result(path)
    except Exception:  # each parser and decompressor has its own exception types
        return True


def _is_result_header(names: Sequence[str]) -> bool:
    return bool(_PLAIN_HEADER.fullmatch(" ".join(names))) or any(
        _has_result_columns(columns.split(), names) for columns in _DISTINCTIVE_COLUMNS
    )


def _has_result_columns(expected: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether `names` has `expected` in order, followed only by computed columns."""
    remaining = iter(names)
    has_expected = all(name in remaining for name in expected)
    return has_expected and all(map(_COMPUTED_COLUMN.fullmatch, remaining))


def _is_csv_result(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        start = io.StringIO(file.read(_MAX_CSV_HEADER_LENGTH), newline="")
    return _is_result_header(next(csv.reader(start), []))


def _is_json_result(path: Path) -> bool:
    """Return whether the file is an array whose first object has the keys of a result."""
    text = ""
    with path.open(encoding="utf-8-sig") as file:
        for length in _JSON_READ_LENGTHS:
            text += file.read(length)
            if not (start := _JSON_ROWS_START.match(text)):
                break
            with suppress(json.JSONDecodeError):
                row, _ = json.JSONDecoder().raw_decode(text, start.end())
                return _is_result_header(list(row))
    return False


def _is_parquet_result(path: Path) -> bool:
    try:
        return _is_result_header(pl.scan_parquet(path, glob=False).collect_schema().names())
    except pl.exceptions.PanicException:  # not an `Exception`
        return False


def _is_xlsx_result(path: Path) -> bool:
    """Return whether the workbook has a result, then only kofn's numbered tables and its notes."""
    with zipfile.ZipFile(path) as archive:
        workbook = WorkbookPreview(archive)
        first_sheet, *other_sheets = workbook.sheet_names
        return _is_result_header(next(workbook.iterate_rows(first_sheet), [])) and all(
            _is_generated_sheet(workbook, name, number)
            for number, name in enumerate(other_sheets, start=2)
        )


def _is_generated_sheet(workbook: WorkbookPreview, name: str, number: int) -> bool:
    """Return whether the sheet `name`, at position `number` from 1, is a further table or notes."""
    rows = workbook.iterate_rows(name)
    if name == "Notes":
        notes = list(islice(rows, _MAX_NOTE_ROWS))
        return not notes or any(len(row) > 1 and row[0] in _NOTE_NAMES for row in notes)
    if not name.startswith(f"{number} "):
        return False
    header = next(rows, [])
    return header == _MIXTURE_WEIGHT_HEADER or _is_result_header(header)


_RECOGNISER_BY_SUFFIX: frozendict[str, Callable[[Path], bool]] = frozendict(
    {
        ".csv": _is_csv_result,
        ".json": _is_json_result,
        ".parquet": _is_parquet_result,
        ".xlsx": _is_xlsx_result,
    }
)
