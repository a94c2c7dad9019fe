"""Detection of a forked process in which Polars would deadlock.

A fork inherits Polars' thread pools but not their threads, so once the parent has started them,
every query in the child waits forever. Polars doesn't report whether they were started, and the
parent may have started them before importing kofn. So a forked process runs a trivial query in a
background thread, and waits for it with a timeout.
"""

import os
import threading
from functools import cache
from pathlib import Path

import polars as pl

from kofn.core.errors import InputError

PROBE_TIMEOUT = 5.0
"""Seconds to wait for the trivial query, which takes a few milliseconds if Polars works."""

_IMPORTING_PROCESS_ID = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # Linux's process flag PF_FORKNOEXEC
_FLAGS_FIELD_INDEX = 6  # in /proc/self/stat, counted from the field after the command's name


def check_polars_is_usable() -> None:
    """Raise `InputError` if this process was forked after Polars started its threads.

    In a forked process, this blocks for up to `PROBE_TIMEOUT` seconds.
    """
    process_id = os.getpid()
    if _is_forked(process_id) and not _start_probe(process_id).wait(PROBE_TIMEOUT):
        raise InputError(
            "forked-process",
            "tally can't run in a process that was forked after its parent used Polars, which "
            'would deadlock. Start the workers with multiprocessing.get_context("spawn"), or use '
            "threads.",
        )


@cache
def _is_forked(process_id: int) -> bool:
    """Return whether this process is a fork.

    A fork that preceded the import of this module is detected only on Linux.
    """
    if process_id != _IMPORTING_PROCESS_ID:
        return True
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[_FLAGS_FIELD_INDEX]) & _FORKED_WITHOUT_EXEC)


@cache
def _start_probe(process_id: int) -> threading.Event:
    """Start a trivial query, once for each `process_id`, and return an event set at its end."""
    finished = threading.Event()

    def run_query() -> None:
        try:
            pl.scan_csv(b"x\n1\n").group_by("x").len().collect(engine="streaming")
        finally:
            finished.set()

    threading.Thread(target=run_query, name=f"kofn-probe-{process_id}", daemon=True).start()
    return finished
