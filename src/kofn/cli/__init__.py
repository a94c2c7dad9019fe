"""The command line: options in, one library call, one report out."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
lazy import traceback

lazy from kofn.cli import app

_INTERNAL_ERROR_STATUS = 70  # EX_SOFTWARE; Python's own status, 1, is reserved for verdicts
_INTERRUPTED_STATUS = 130
_GC_THRESHOLD = 300_000  # allocations between collections


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status.

    Args:
        arguments: The arguments after `kofn`. If None, they come from `sys.argv`, and the whole
            process is configured for one short run.
    """
    try:
        if arguments is None:
            _configure_process()
        return app.run_command(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS
    except SystemExit:
        raise
    except BaseException:  # raised before `run_command` can handle it, as by a failed import
        with suppress(OSError):
            traceback.print_exc()
        return _INTERNAL_ERROR_STATUS


def _configure_process() -> None:
    """Set the environment and the garbage collector, and import the command's modules."""
    # A notebook passes on its own backend, which matplotlib may fail to import. Files need none.
    os.environ.pop("MPLBACKEND", None)
    # kofn runs its own threads, so starting those of BLAS would only take time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects are libraries' code, which lives to the end. Scanning it for garbage, during
    # imports and again at exit, would take a sixth of a short run.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    # An import that is interrupted can turn KeyboardInterrupt into any other exception.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED_STATUS))
    app.build_parser(sys.argv[1:])
    signal.signal(signal.SIGINT, previous_handler)
