"""Saved reports quote no cell but the labels that they show.

Each scenario has `MARKER` in cells that no table shows, and provokes a note that could quote them.
"""

import html
import pickle
import random
import zipfile
from pathlib import Path

import openpyxl
import pytest

import kofn
from tests.support import get_diagnostic

MARKER = "zqxj"
TEXT_SUFFIXES = [".md", ".tex", ".xlsx", ".csv", ".json"]
FIGURE_SUFFIXES = [".html", ".svg"]  # the other images draw the same text as .svg
OUTCOME = ["--outcome", "ok", "--success", "yes", "--by", "site"]
COUNTS = ["--successes", "k", "--trials", "n", "--by", "site"]
PRIVATE_CELLS = (
    "patient,site,ok\nP-0017,N,yes\nP-0021,N,no\nP-0034,S,yes\nP-0040,S,withdrew after diagnosis\n"
)


def write_csv(rows, name="data.csv", encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding)
    return name


def make_log(rng, outcomes=("yes", "no")):
    """Return a header and rows with a marked id and remark, the first of which has id 0."""
    rows = [
        [f"{MARKER}{index}", "NS"[index % 2], rng.choice(outcomes), f"{MARKER}é {rng.random()}"]
        for index in range(rng.randrange(30, 60))
    ]
    return [["patient", "site", "ok", "remark"], *rows]


def plant_failure_values(rng):
    log = make_log(rng, ["yes", "no", f"{MARKER} left"])
    return ["estimate", write_csv(log), *OUTCOME]


def plant_absent_success(rng):
    return ["estimate", write_csv(make_log(rng, [MARKER])), *OUTCOME]


def plant_exclusions(rng):
    operators = rng.sample(["!=", "<>", "≠", " != "], 4)
    conditions = [f"patient{operator}{MARKER}{index}" for index, operator in enumerate(operators)]
    options = ["--where", conditions[0], *(f"--where={text}" for text in conditions[1:])]
    return ["compare", write_csv(make_log(rng)), *OUTCOME, *options]


def plant_unused_exclusion(rng):
    return ["shrink", write_csv(make_log(rng)), *OUTCOME, "--where", f"patient!={MARKER}x"]


def plant_encoded_text(rng):
    return ["estimate", write_csv(make_log(rng), encoding="cp1252"), *OUTCOME]


def plant_sheet_names(rng):
    workbook = openpyxl.Workbook()
    for index in range(2):
        sheet = workbook.create_sheet(f"{MARKER}{index}")
        k = rng.randrange(10, 20), rng.randrange(10, 20)
        rows = [("N", k[0], 30), ("S", k[1], 31), ("S", 4, None), (None, 5, 9)]
        for row in [("site", "k", "n"), *rows, ("Total", sum(k) + 9, 70)]:
            sheet.append(row)
    sheet.row_dimensions[2].hidden = True
    workbook.save("data.xlsx")
    return ["estimate", "data.xlsx", *COUNTS, "--all-sheets", "--blank", "skip"]


def plant_directories(rng):
    paths = [
        write_csv(make_log(rng, ["yes", "no", ""]), f"{MARKER}{index}/data.csv")
        for index in range(2)
    ]
    return ["estimate", *paths, *OUTCOME, "--rows", "sum"]


def plant_similar_labels(rng):
    ids = [f"{MARKER}a", f"{MARKER}A", *range(1000)]  # so many are ids, which are kept apart
    rows = [[id_, site, rng.choice(["yes", "no"])] for id_ in ids for site in "NS"]
    path = write_csv([["patient", "site", "ok"], *rows])
    return ["compare", path, *OUTCOME, "--within", "patient"]


def plant_merged_labels(rng):
    return [*plant_similar_labels(rng), "--alike", "merge"]


def plant_incomplete_stratum(rng):
    rows = [[index // 2, "NS"[index % 2], rng.randrange(20, 30), 50] for index in range(6)]
    table = [["ward", "site", "k", "n"], *rows, [MARKER, "N", 25, 50]]
    return ["compare", write_csv(table), *COUNTS, "--within", "ward"]


SCENARIOS = [
    plant_similar_labels,
    plant_merged_labels,
    plant_incomplete_stratum,
    plant_failure_values,
    plant_absent_success,
    plant_exclusions,
    plant_unused_exclusion,
    plant_encoded_text,
    plant_sheet_names,
    plant_directories,
]


def read_text(path):
    if path.suffix != ".xlsx":
        return html.unescape(path.read_text(encoding="utf-8"))
    with zipfile.ZipFile(path) as archive:
        return html.unescape("".join(archive.read(name).decode() for name in archive.namelist()))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("plant_markers", SCENARIOS)
def test_marker_reaches_terminal_but_no_file(run_cli, plant_markers, seed):
    suffixes = TEXT_SUFFIXES + (FIGURE_SUFFIXES if seed == 0 else [])
    paths = [Path(f"report{suffix}") for suffix in suffixes]
    output = run_cli(*plant_markers(random.Random(seed)), *(f"--out={path}" for path in paths))
    assert MARKER in output.err.lower()
    assert [path for path in paths if MARKER in read_text(path).lower()] == []


def test_excluded_rows_are_given_by_column_and_count(run_cli):
    Path("data.csv").write_text(PRIVATE_CELLS + "P-0017,S,no\nP-0017,W,no\nP-0050,N,no\n")
    conditions = "patient!=P-0017", "site=N", "site=S", "patient!=P-0050"
    options = (argument for text in conditions for argument in ("--where", text))
    run_cli("estimate", "data.csv", *OUTCOME, *options, "--out", "report.xlsx")
    text = read_text(Path("report.xlsx"))
    assert "'site=N' or 'site=S' were counted. Left out 3 rows by the value of 'patient'." in text
    assert "--where 'patient!=<3 rows>' --where site=N --where site=S --out" in text
    assert "P-00" not in text
    assert "withdrew" not in text


def test_note_names_group_only_by_labels_that_table_shows(tmp_path):
    counts = kofn.Counts([0, 0], 35, labels={"lot": ["A", "A"], "remark": [MARKER, MARKER]})
    estimates = kofn.estimate(counts, above=0.001, certainty=0.95)
    get_diagnostic(estimates, "verdict-withheld")
    estimates.save(path := tmp_path / "report.md")
    assert MARKER not in read_text(path)


def test_python_shows_cells_but_does_not_save_them(tmp_path):
    (path := tmp_path / "data.csv").write_text(PRIVATE_CELLS)
    counts = kofn.tally(path, outcome="ok", success="yes", by="site", where="patient!=P-0017")
    estimates = pickle.loads(pickle.dumps(kofn.estimate(counts)))
    assert get_diagnostic(estimates, "rows-filtered").values == ("patient!=P-0017",)
    estimates.save(tmp_path / "report.md")
    for cell in ("P-0017", "withdrew after diagnosis"):
        assert cell in " ".join(estimates.notes)
        assert cell not in read_text(tmp_path / "report.md")
