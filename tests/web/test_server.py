import queue
import signal
import socket
import subprocess
import sys

import httpx2
import pytest

from benchmarks.explorer import run_explorer
from kofn.cli import main
from kofn.cli.commands.explore import run_explore
from tests.support import raises_code


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_server_responds_once_url_is_printed_and_exits_cleanly(capfd):
    with run_explorer() as (process, base_url), httpx2.Client(trust_env=False) as client:
        assert "<title>kofn" in client.get(base_url).text
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 0
        assert process.stdout.read() == "Press Ctrl-C to stop.\n"
    assert capfd.readouterr().err == ""


def test_explore_opens_browser_at_printed_url(monkeypatch, capsys):
    opened_urls = queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened_urls.put)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    assert main(["explore"]) == 0
    assert f"Exploring at {opened_urls.get(timeout=5)}\n" in capsys.readouterr().out


def test_busy_port_is_refused(capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with raises_code("unavailable-port", values=[port], fixes=[{"port": None}]):
            run_explore(port=str(port), no_browser=True)
        assert main(["explore", "--no-browser", "--port", str(port)]) == 2
    assert str(port) in capsys.readouterr().err


@pytest.mark.parametrize(
    ("counts", "options", "code"),
    [
        (None, {"port": "65536"}, "invalid-type"),
        (None, {"port": "-1"}, "invalid-type"),
        (None, {"port": "http"}, "invalid-type"),
        ("11/10", {}, "successes-exceed-trials"),
        (None, {"prior": "betta"}, "unknown-family"),
        ("1/2", {"prior": "point(0)"}, "impossible-data"),
    ],
)
def test_invalid_arguments_are_refused_before_serving(counts, options, code):
    with raises_code(code):
        run_explore(counts, **options, no_browser=True)


def test_other_commands_do_not_load_the_server():
    code = "import sys, kofn.cli; print({'starlette', 'uvicorn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
