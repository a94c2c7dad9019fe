"""Writing a command's report to its output files and to the terminal."""

import copy
import json
import re
import shlex
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kofn.cli import streams
from kofn.cli.diagnostics import Invocation
from kofn.cli.options import OutputOptions, VerdictOutputOptions
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import Option
from kofn.core.table_export import encode_json_chunks
from kofn.rendering import saving
from kofn.rendering.report import Report
from kofn.rendering.terminal.screen import Terminal
from kofn.rendering.text import escape_control_characters


@dataclass(frozen=True)
class CommandOutput:
    """What a command returns: its report, how to write it, and notes on its arguments."""

    report: Report
    options: OutputOptions
    argument_notes: Sequence[Diagnostic] = ()

    def write(self, invocation: Invocation, typed_arguments: list[str]) -> int:
        """Save the files, print the report and its notes, and return the exit status."""
        exit_status = self._get_exit_status(invocation)
        report = self._prepare_report(typed_arguments)
        for path in self.options.out:
            saving.save_report(report, path, overwrite=self.options.overwrite)
        with streams.guard_standard_output():
            if self.options.json:
                chunks = encode_json_chunks(report.table.to_polars())
                sys.stdout.writelines(map(_decode_for_standard_output, chunks))
            else:
                terminal = Terminal(streams.get_terminal_width(), sys.stdout.encoding or "utf-8")
                print(terminal.render_report(report))
        for note in (*self.argument_notes, *report.diagnostics):
            invocation.write_note(note)
        for path in self.options.out:
            streams.write_error(f"Wrote {escape_control_characters(path)}")
        return exit_status

    def _prepare_report(self, typed_arguments: list[str]) -> Report:
        """Return the report with its command and style, and with its figure built at most once."""
        options, report = self.options, self.report
        arguments = _redact_conditions(typed_arguments, report.diagnostics)
        command = _format_command(arguments, [*report._input_files, *options.out])
        build_figure = report.build_figure and cache(report.build_figure)
        report = copy.replace(report, command=command, build_figure=build_figure)
        return report._with_style(options.title, options.percent, options.slide)

    def _get_exit_status(self, invocation: Invocation) -> int:
        """Return 1 if the verdicts don't meet a `--require-*` gate, and otherwise 0.

        Raises:
            InputError: Under a gate, if there are no verdicts or the split of the arms is suspect.
        """
        options, report = self.options, self.report
        if not (isinstance(options, VerdictOutputOptions) and (gates := options.list_gates())):
            return 0
        if report.verdicts is None:
            command = invocation.arguments[0]
            raise InputError(
                "missing-option",
                t"{Option(gates[0])} needs verdicts, as from --above 0.8 --certainty 0.95.",
                fixes=[Fix("Run without a gate", command, dict.fromkeys(gates))],
            )
        if errors := [note for note in report.diagnostics if note.code == "unequal-split"]:
            raise InputError.from_diagnostics(errors)
        verdicts = set(report.verdicts)
        is_met = verdicts == {"pass"} if options.require_pass else "fail" not in verdicts
        return 0 if is_met else 1


def _redact_conditions(arguments: list[str], notes: Iterable[Diagnostic]) -> list[str]:
    """Replace each `--where` value with its form for saved reports, and drop repeats of that."""
    redacted_by_text = {
        condition: condition.redact()
        for note in notes
        if note.code == "rows-filtered"
        for condition in note.values
    }
    groups: list[list[str]] = []
    remaining = iter(arguments)
    for argument in remaining:
        flag, separator, value = argument.partition("=")
        condition = value if separator else None
        if argument == "--where":
            condition = next(remaining, None)
        if flag != "--where" or condition is None:
            groups.append([argument])
        elif (group := [flag, redacted_by_text.get(condition, "<omitted>")]) not in groups:
            groups.append(group)
    return [argument for group in groups for argument in group]


def _format_command(arguments: list[str], files: Collection[saving.PathLike]) -> str:
    """Format the command with `files` by name only, since a directory can identify a client."""
    paths = set(map(saving.resolve_path, files))

    def remove_directory(argument: str) -> str:
        flag = argument[: argument.find("=") + 1] if argument.startswith("--") else ""
        value = argument.removeprefix(flag)
        is_file = value != "-" and "\0" not in value and saving.resolve_path(value) in paths
        return flag + Path(value).name if is_file else argument

    return shlex.join(["kofn", *map(remove_directory, arguments)])


def _decode_for_standard_output(utf8_json: bytes) -> str:
    """Decode JSON, escaping non-ASCII characters unless standard output is UTF-8."""
    text = utf8_json.decode()
    if (sys.stdout.encoding or "").lower() == "utf-8":
        return text
    return re.sub(r"[^\x00-\x7f]+", lambda match: json.dumps(match[0])[1:-1], text)
