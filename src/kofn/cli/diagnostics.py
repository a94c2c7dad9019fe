"""Rendering of diagnostics for the command line: as text with flags, and as JSON."""

import json
import shlex
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile

from cyclopts import App, Argument

from kofn.cli import streams
from kofn.core import diagnostics
from kofn.core.diagnostics import Diagnostic, Fix
from kofn.core.errors import InputError
from kofn.core.messages import NO_VALUE, Option

_END_OF_OPTIONS = "--"


@dataclass(frozen=True)
class Invocation:
    """One run of a command, in whose terms options and fixes are spelled.

    Attributes:
        arguments: The arguments after `kofn`, starting with the command's name.
        parser: The parser of that command.
        command_names: All the commands. A fix whose `call` is another of them switches to it.
    """

    arguments: list[str]
    parser: App
    command_names: Collection[str]

    @cached_property
    def flags(self) -> frozendict[str, Argument]:
        """The command's parameters by their flags, aliases included."""
        if self.parser.default_command is None:
            return frozendict()
        return frozendict(
            (name, parameter)
            for parameter in self.parser.assemble_argument_collection()
            for name in parameter.names
            if name.startswith("--")
        )

    def write_note(self, note: Diagnostic) -> None:
        """Write `note` to standard error."""
        streams.write_note(diagnostics.format_note(note, self._format_option, self._format_fix))

    def write_refusal(self, errors: Sequence[Diagnostic]) -> None:
        """Write `errors` to standard error and, under `--json`, to standard output as well."""
        for error in errors:
            text = diagnostics.format_error(error, self._format_option, self._format_fix)
            streams.write_error(f"kofn: {text}")
        if any(group[0] == "--json" for group in self._group_arguments()):
            document = {"diagnostics": [self._encode_diagnostic(error) for error in errors]}
            # Standard output may be what failed, and standard error already has the message.
            with suppress(InputError), streams.guard_standard_output():
                print(json.dumps(document))

    @contextmanager
    def write_warnings_as_notes(self) -> Iterator[None]:
        """Write each distinct Python warning that the block issues as a note."""
        write_once = cache(streams.write_note)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: write_once(str(message))
            yield

    def apply_fix(self, fix: Fix) -> list[str]:
        """Return the whole corrected command, after `kofn`."""
        replaced_flags = {flag for name in fix.options for flag in self._find_flags(name)}
        command, *groups = self._group_arguments()
        if fix.call in self.command_names:
            command = [fix.call]
        kept = [group for group in groups if group[0].partition("=")[0] not in replaced_flags]
        added = [
            _bind_values(option)
            for option in diagnostics.split_options(fix)[0]
            if option.to_arguments()[:1] in ([flag] for flag in self.flags)
        ]
        options = list(takewhile(lambda group: group[0] != _END_OF_OPTIONS, kept))
        corrected = [command, *options, *added, *kept[len(options) :]]
        return [argument for group in corrected for argument in group]

    def _encode_diagnostic(self, diagnostic: Diagnostic) -> dict[str, object]:
        return {
            "code": diagnostic.code,
            "message": diagnostics.format_message(diagnostic, self._format_option),
            "fixes": [
                {
                    "description": fix.description,
                    "options": dict(fix.options),
                    "arguments": self.apply_fix(fix),
                }
                for fix in diagnostic.fixes
            ],
        }

    def _format_option(self, option: Option) -> str:
        """Spell `option` as a flag, or as a keyword if it is a value's name or has no flag here."""
        if not (flags := self._find_flags(option.name)):
            return option.to_keyword()
        return flags[0] if option.value is NO_VALUE else option.to_flag()

    def _format_fix(self, fix: Fix) -> str:
        """Spell `fix` as the flags to set and remove, or as a whole command if it is another."""
        if fix.call in self.command_names and fix.call != self.arguments[0]:
            return f"{fix.description}: {shlex.join(['kofn', *self.apply_fix(fix)])}"
        added, removed = diagnostics.split_options(fix)
        changes = [" ".join(map(self._format_option, added))] if added else []
        if removed:
            changes.append(f"remove {' and '.join(map(self._format_option, removed))}")
        return f"{fix.description}: {', and '.join(changes)}"

    def _find_flags(self, name: str) -> list[str]:
        """Return the command's flags for the keyword `name`, such as --no-header for header."""
        for option in (Option(name), Option(name, False)):
            if parameter := self.flags.get(option.to_arguments()[0]):
                return [flag for flag, other in self.flags.items() if other is parameter]
        return []

    def _group_arguments(self) -> list[list[str]]:
        """Split `arguments` into one list for each positional value, or flag with its values."""
        groups: list[list[str]] = []
        needs_value = takes_more = False
        for index, argument in enumerate(self.arguments):
            if needs_value or (takes_more and not argument.startswith("--")):
                groups[-1].append(argument)
                needs_value = False
            elif argument == _END_OF_OPTIONS:
                return [*groups, self.arguments[index:]]
            elif index == 1 and "--n" in self.flags and not argument.startswith("-"):
                groups.append(["--n", argument])  # `plan` also takes its size by position
            else:
                groups.append([argument])
                parameter = self.flags.get(argument)
                needs_value = parameter is not None and not parameter.is_flag()
                takes_more = parameter is not None and bool(parameter.parameter.consume_multiple)
        return groups


def _bind_values(option: Option) -> list[str]:
    """Return the arguments of `option`, with `=` before any value that could pass for a flag."""
    arguments = option.to_arguments()
    if not any(value.startswith("-") for value in arguments[1::2]):
        return arguments
    return [f"{arguments[0]}={value}" for value in arguments[1::2]]
