"""Atomic writing of a report to a file, in the format that the file's suffix selects."""

import errno
import os
import shutil
import signal
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.core.messages import find_closest, quote_value, suggest_closest
from kofn.core.validation import make_type_error
from kofn.rendering.earlier_results import has_user_data
from kofn.rendering.figures import figure
from kofn.rendering.report import Report
from kofn.rendering.writers import data_files, latex, markdown, workbook
from kofn.rendering.writers.html import page

type PathLike = str | os.PathLike[str]

_NO_FILE_ERRNOS = errno.ENOENT, errno.ENOTDIR, errno.ELOOP


def _write_image(image_format: figure.ImageFormat, report: Report, file: BinaryIO) -> None:
    """Write the figure of `report`, or raise `InputError` if it has none."""
    if report.build_figure is None:
        raise InputError(
            "no-figure",
            f"This result has no figure to save as .{image_format}. Use .csv, .xlsx or .html.",
        )
    image = figure.render_image(
        report.build_figure(),
        image_format,
        units=report.units,
        title=report.figure_title,
        slide=report.slide,
    )
    file.write(image)


_WRITER_BY_SUFFIX: frozendict[str, Callable[[Report, BinaryIO], None]] = frozendict(
    {
        ".png": partial(_write_image, "png"),
        ".svg": partial(_write_image, "svg"),
        ".pdf": partial(_write_image, "pdf"),
        ".html": page.write_html,
        ".md": markdown.write_markdown,
        ".tex": latex.write_latex,
        ".csv": data_files.write_csv,
        ".xlsx": workbook.write_xlsx,
        ".parquet": data_files.write_parquet,
        ".json": data_files.write_json,
    }
)
SUFFIXES = tuple(_WRITER_BY_SUFFIX)


def save_report(report: Report, path: PathLike, *, overwrite: bool = False) -> None:
    """Write `report` to `path`. If that fails, an existing file is left unchanged."""
    destination = check_destination(path, inputs=report._input_files, overwrite=overwrite)
    with (
        _unwind_on_sigterm(),
        _convert_os_errors(path),
        _open_atomically(resolve_path(destination)) as file,
    ):
        _WRITER_BY_SUFFIX[destination.suffix.lower()](report, file)


def resolve_path(path: PathLike) -> Path:
    """Return the absolute form of `path`, with `~` expanded and symbolic links followed."""
    # Path.expanduser raises on a name such as "~lots.csv".
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def check_destination(
    path: PathLike, *, inputs: Iterable[PathLike] = (), overwrite: bool = False
) -> Path:
    """Return `path`, or raise `InputError` if it can't be written or must not be replaced.

    This creates no file, so it can run before the result is computed.

    Args:
        path: The output file.
        inputs: Files that are never replaced.
        overwrite: Whether to allow replacing a data file that is not an earlier result.

    >>> check_destination("lots.xls")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    kofn.core.errors.InputError: Can't write 'lots.xls': ... Did you mean '.xlsx'?
    """
    if not isinstance(path, str | os.PathLike):
        raise make_type_error("path", "a file name, such as 'results.csv'", path)
    destination = Path(path)
    if "\0" in str(destination):
        raise _make_write_error(path, errno.EINVAL, "the path contains a null character.")
    with _convert_os_errors(path):
        target = resolve_path(destination)
        status = _get_file_status(target)
        if status and not stat.S_ISREG(status.st_mode):
            reason = "it is a directory or a device. Give a file name, such as results.csv."
            raise _make_write_error(path, errno.EISDIR, reason)
        _check_suffix(path)
        if not target.parent.is_dir():
            reason = f"the directory {quote_value(str(target.parent))} does not exist."
            raise _make_write_error(path, errno.ENOENT, reason)
        input_files = map(resolve_path, inputs)
        if status and any(file.exists() and target.samefile(file) for file in input_files):
            raise InputError(
                "output-is-input",
                f"{_format_error_prefix(path)}it is an input file. Choose another name.",
                values=[os.fspath(path)],
            )
        if not os.access(target.parent, os.W_OK) or (status and not os.access(target, os.W_OK)):
            raise _make_write_error(path, errno.EACCES, "the file or its directory is read-only.")
        if status and not overwrite and has_user_data(target, destination.suffix.lower()):
            raise InputError(
                "output-exists",
                f"{_format_error_prefix(path)}it exists, and may hold data other than an earlier "
                "result of kofn. Choose another name.",
                fixes=[Fix("Replace the file, and lose its contents", "save", {"overwrite": True})],
                values=[os.fspath(path)],
            )
    return destination


def _check_suffix(path: PathLike) -> None:
    """Raise `InputError`, with the suffix and any close match as values, if it has no writer."""
    suffix = Path(path).suffix
    if suffix.lower() not in SUFFIXES:
        closest = find_closest(suffix, SUFFIXES)
        raise InputError(
            "unknown-output-format",
            f"{_format_error_prefix(path)}the suffix selects the format, and must be one of "
            f"{' '.join(SUFFIXES)}.{suggest_closest(suffix, SUFFIXES)}",
            values=[suffix] if closest is None else [suffix, closest],
        )


def _get_file_status(path: Path) -> os.stat_result | None:
    """Return the status of `path`, or None if nothing is there.

    Unlike `Path.exists`, this propagates other errors, such as a name that is too long.
    """
    try:
        return path.stat()
    except OSError as error:
        if error.errno in _NO_FILE_ERRNOS:
            return None
        raise


@contextmanager
def _open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block succeeds."""
    # A plain sibling file inherits the directory's permissions. `tempfile` would make it private.
    temporary_path = path.with_name(f".kofn-{os.urandom(8).hex()}")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def _unwind_on_sigterm() -> Iterator[None]:
    """If SIGTERM would terminate the process during the block, run its cleanup code first."""
    # Only the main thread may set a signal handler.
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    is_terminated = False

    def handle_sigterm(_signal_number: int, _frame: object) -> None:
        nonlocal is_terminated
        is_terminated = True
        raise SystemExit

    signal.signal(signal.SIGTERM, handle_sigterm)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if is_terminated:
            signal.raise_signal(signal.SIGTERM)


@contextmanager
def _convert_os_errors(path: PathLike) -> Iterator[None]:
    """Re-raise an `OSError` from the block as an `InputError` about writing `path`."""
    try:
        yield
    except OSError as error:
        advice = "Check that the disk has free space and that no program has the file open."
        if error.errno == errno.ENAMETOOLONG:
            advice = "Choose a shorter name."
        reason = f"{error.strerror or error}. {advice}"
        raise _make_write_error(path, error.errno or errno.EIO, reason) from error


def _make_write_error(path: PathLike, error_number: int, reason: str) -> InputError:
    """Create an error whose values are `path` and the name of the errno, such as "ENOSPC"."""
    values = os.fspath(path), errno.errorcode.get(error_number, str(error_number))
    return InputError("unwritable-file", _format_error_prefix(path) + reason, values=values)


def _format_error_prefix(path: PathLike) -> str:
    return f"Can't write {quote_value(os.fspath(path))}: "
