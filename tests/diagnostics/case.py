"""Calls that produce a diagnostic, described as data so that its fixes can be applied."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import kofn
from kofn.core.messages import Option


@dataclass(frozen=True)
class InputFile:
    """An argument that stands for a file. `content` is text, bytes or a function of the path."""

    content: str | bytes | Callable
    name: str = "table.csv"

    def write(self, directory):
        """Write the file, and return its path."""
        path = directory / self.name
        if callable(self.content):
            self.content(path)
        else:
            is_text = isinstance(self.content, str)
            path.write_bytes(self.content.encode() if is_text else self.content)
        return path


class Call:
    """One call: of a public name such as "Design.smallest", or a method of the previous result.

    A public function takes the previous call's result as its first argument.
    """

    def __init__(self, name, *args, **options):
        self.name, self.args, self.options = name, args, options

    def run(self, previous_results, directory):
        """Make the call. `previous_results` holds the last result, or is empty for the first."""
        args = [write_files(argument, directory) for argument in self.args]
        if previous_results and self.name not in kofn.__all__:
            return getattr(previous_results[0], self.name)(*args, **self.options)
        return attrgetter(self.name)(kofn)(*previous_results, *args, **self.options)


class Case:
    """A chain of calls whose only problem is the diagnostic with `code`, as an error or a note."""

    def __init__(self, code, *calls):
        self.code, self.calls = code, calls

    def run(self, directory):
        """Make the calls, and return the last result."""
        results = []
        for call in self.calls:
            results = [call.run(results, directory)]
        return results[0]

    @property
    def has_command(self):
        """Whether the calls make one command: `tally` on files, then at most one analysis."""
        first, *others = self.calls
        if first.name != "tally" or not all(isinstance(file, InputFile) for file in self._inputs):
            return False
        return [call.name for call in others] in ([], ["estimate"], ["compare"], ["shrink"])

    @property
    def _inputs(self):
        (data,) = self.calls[0].args
        return data if isinstance(data, list) else [data]

    def to_arguments(self, directory):
        """Write the input files, and return the command-line arguments that make the same calls."""
        command = self.calls[1].name if len(self.calls) > 1 else "estimate"
        options = [Option(*item) for call in self.calls for item in call.options.items()]
        return [
            command,
            *(str(file.write(directory)) for file in self._inputs),
            *(argument for option in options for argument in option.to_arguments()),
        ]

    def apply_fix(self, fix):
        """Return the case with the options of `fix` applied to the call that it names."""
        calls = [copy.copy(call) for call in self.calls]
        (call,) = (call for call in calls if call.name == fix.call)
        options = call.options | dict(fix.options)
        call.options = {name: value for name, value in options.items() if value is not None}
        return Case(self.code, *calls)


def write_files(argument, directory):
    """Replace each `InputFile` in `argument`, which may be a list, with its written path."""
    if isinstance(argument, list):
        return [write_files(item, directory) for item in argument]
    return argument.write(directory) if isinstance(argument, InputFile) else argument
