"""Standard output and standard error, either of which may be closed, full or narrowly encoded."""

import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

lazy from rich.console import Console
lazy from rich.progress import Progress

from kofn.core.errors import InputError
from kofn.rendering.text import escape_control_characters, wrap_text


def configure_streams() -> None:
    """Make both streams escape what they can't encode, and replace a closed standard error."""
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def guard_standard_output() -> Iterator[None]:
    """Flush what the block prints, and raise `InputError` if that fails.

    A broken pipe is no error, since a reader such as `head` may stop early.
    """
    if sys.stdout is None:
        raise InputError("unwritable-output", "Can't write the output: standard output is closed.")
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        _discard_stream(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            message = f"Can't write the output: {error.strerror or error}. Check the disk."
            raise InputError("unwritable-output", message) from error


def write_error(text: str) -> None:
    """Write lines to standard error. A failure to do so never changes the exit status."""
    lines = map(escape_control_characters, text.split("\n"))
    try:
        print(*lines, sep="\n", file=sys.stderr, flush=True)
    except OSError:
        _discard_stream(sys.stderr)


def write_note(text: str) -> None:
    """Write a note to standard error: wrapped for a terminal, and on one line for a log."""
    line = escape_control_characters(f"Note: {text}")
    write_error(wrap_text(line, get_terminal_width()) if sys.stderr.isatty() else line)


def get_terminal_width() -> int:
    """Return the width of the terminal, or of `COLUMNS`, or else 80."""
    return shutil.get_terminal_size().columns


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar if standard error is a terminal. Yields a setter of the fraction done."""
    if not sys.stderr.isatty():
        yield lambda _fraction: None
        return
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(description, total=None)
        yield lambda fraction: progress.update(task, total=1.0, completed=fraction)


def _discard_stream(stream: TextIO) -> None:
    """Redirect a failed stream to the null device, or flushing it at exit would fail as well."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
