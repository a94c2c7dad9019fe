"""`tally` in a forked process must work or raise, and never deadlock."""

import multiprocessing
import subprocess
import sys

import pytest

from kofn import tally
from tests.support import raises_code

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")

SCRIPT = """
import os, signal
{parent_code}
if os.fork() == 0:
    signal.alarm(60)  # ends a deadlocked child
    import kofn
    from kofn.readers import fork_safety
    fork_safety.PROBE_TIMEOUT = {timeout}
    try:
        print(kofn.tally({{"ok": [1, 0]}}, outcome="ok").n.sum(), flush=True)
    except kofn.InputError as error:
        print(error.diagnostics[0].code, flush=True)
    os._exit(0)
os.wait()
"""


def run_tally_after_fork(parent_code, timeout, working_directory):
    """Run `parent_code` in a new interpreter, fork, and return what the child's tally prints."""
    script = SCRIPT.format(parent_code=parent_code, timeout=timeout)
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=working_directory, capture_output=True, check=True
    )
    return process.stdout.decode().strip()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_worker_forked_after_a_tally_raises(monkeypatch):
    monkeypatch.setattr("kofn.readers.fork_safety.PROBE_TIMEOUT", 0.2)
    data, options = {"k": [1], "n": [2]}, {"successes": "k", "trials": "n"}
    tally(data, **options)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(tally, [data], options)
        with raises_code("forked-process"):
            result.get(timeout=60)


@pytest.mark.parametrize(
    "parent_code",
    [
        "import kofn; kofn.estimate(kofn.Counts([1, 2], [9, 9])).save('table.csv')",
        "import polars; polars.DataFrame({'x': [2, 1]}).sort('x')",
    ],
    ids=["save", "polars before importing kofn"],
)
def test_fork_after_other_polars_work_raises(parent_code, tmp_path):
    assert run_tally_after_fork(parent_code, 0.2, tmp_path) == "forked-process"


def test_fork_after_imports_alone_works(tmp_path):
    assert run_tally_after_fork("import polars; from kofn import tally", 30, tmp_path) == "2"


def test_importing_kofn_does_not_import_polars():
    script = "import sys, kofn; kofn.Beta(1, 1); assert 'polars' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
