"""Parse the manual's Markdown pages and run their `python` and `console` blocks."""

import contextlib
import doctest
import io
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from matplotlib import pyplot

from kofn.cli import main

ROOT = Path(__file__).parents[2]
IMAGE_DIRECTORY = ROOT / "docs" / "images"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
"""Captures a fenced block's language and body."""
COMMAND_PATTERN = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
"""Captures a command, including backslash continuation lines, and its output."""
_LINK_PATTERN = re.compile(r"\]\(([^)\s]+)\)")
_ERROR_PATTERN = re.compile(r"^kofn: ", re.MULTILINE)
# "fails when" is excluded because it occurs in the sentence that defines the verdicts.
_NON_PASS_PATTERN = re.compile(r"\b(?:fails?\b(?! when)|undecided|needs? more data|test more)")
_PASS_COUNT_PATTERN = re.compile(r"Of ([\d,]+) \w+, ([\d,]+) pass")
_DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


class CommandResult(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str


def read_prose(page: Path) -> str:
    """Return the text of `page` without its fenced code blocks."""
    return CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8"))


def find_code_blocks(page: Path) -> list[tuple[str, str]]:
    """Return the language and body of each fenced code block in `page`."""
    return CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))


def find_links(page: Path) -> list[str]:
    """Return the relative link and image targets in `page`."""
    text = re.sub(r"`[^`\n]*`", "", read_prose(page))
    return [target for target in _LINK_PATTERN.findall(text) if "://" not in target]


def find_image_names(page: Path) -> set[str]:
    """Return the file names of the PNG images that `page` references."""
    return {Path(target).name for target in find_links(page) if target.endswith(".png")}


def find_table_commands(page: Path) -> list[str]:
    """Return the `kofn` commands that fill a table cell in `page`."""
    return re.findall(r"\| `(kofn [^`]+)` \|", read_prose(page))


def parse_command(command: str) -> list[str]:
    """Return the arguments of `command`, without the program name.

    Raises:
        ValueError: If the program is not `kofn`, or `command` would start the explorer's server.
    """
    program, *argv = shlex.split(command.replace("\\\n", ""))
    if program != "kofn" or (argv[:1] == ["explore"] and "--help" not in argv):
        raise ValueError(f"Cannot run `{command}` in a test. Move it to an `sh` block.")
    return argv


def run_cli(argv: list[str]) -> CommandResult:
    """Call `kofn.cli.main(argv)` and capture its exit status and output streams."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        exit_status = main(argv)
    return CommandResult(exit_status, stdout.getvalue(), stderr.getvalue())


def run_command(command: str) -> CommandResult:
    """Parse the shell text `command` and run it in this process."""
    return run_cli(parse_command(command))


def infer_exit_status(command: str, documented_output: str) -> int:
    """Return the exit status that `documented_output` implies for `command`.

    The status is 2 if the output has an error line, 1 if `command` has `--require-pass` and the
    output has a verdict other than pass, and 0 otherwise.
    """
    if _ERROR_PATTERN.search(documented_output):
        return 2
    text = " ".join(documented_output.split())
    has_non_pass_verdict = _NON_PASS_PATTERN.search(text) or any(
        group_count != pass_count for group_count, pass_count in _PASS_COUNT_PATTERN.findall(text)
    )
    return 1 if has_non_pass_verdict and "--require-pass" in parse_command(command) else 0


@contextlib.contextmanager
def enter_example_directory(directory: Path) -> Iterator[None]:
    """Copy `examples/` into `directory`, and use it as the working directory in this context."""
    pyplot.switch_backend("agg")
    shutil.copytree(ROOT / "examples", directory / "examples")
    try:
        with contextlib.chdir(directory):
            yield
    finally:
        pyplot.close("all")


def run_examples(page: Path, output_directory: Path) -> list[str]:
    """Run the examples of `page` in `output_directory`, and return a message for each failure."""
    namespace: dict[str, object] = {}
    failures: list[str] = []
    with enter_example_directory(output_directory):
        for language, body in find_code_blocks(page):
            if language == "python":
                failures += _check_python_block(body, namespace, page.name)
            elif language == "console":
                failures += _check_console_block(body)
            pyplot.close("all")
    return failures


def _check_python_block(body: str, namespace: dict[str, object], page_name: str) -> list[str]:
    if ">>>" not in body:
        exec(body, namespace)
        return []
    failures: list[str] = []
    test = doctest.DocTestParser().get_doctest(body, namespace, page_name, page_name, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=_DOCTEST_FLAGS)
    runner.run(test, out=failures.append, clear_globs=False)
    namespace.update(test.globs)
    return failures


def _check_console_block(body: str) -> Iterator[str]:
    for command, expected_output in COMMAND_PATTERN.findall(body):
        expected_status = infer_exit_status(command, expected_output)
        # One buffer for both streams preserves their order, as a terminal does.
        buffer = io.StringIO()
        with contextlib.redirect_stdout(buffer), contextlib.redirect_stderr(buffer):
            exit_status = main(parse_command(command))
        output = buffer.getvalue()
        matches = doctest.OutputChecker().check_output(expected_output, output, _DOCTEST_FLAGS)
        if exit_status != expected_status or not matches:
            yield (
                f"$ {command}\nExpected (exit status {expected_status}):\n{expected_output}"
                f"Actual (exit status {exit_status}):\n{output}"
            )
