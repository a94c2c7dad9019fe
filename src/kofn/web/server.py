"""Serving the explorer on the loopback interface."""

import errno
import socket
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress

import uvicorn

from kofn.core.diagnostics import Fix
from kofn.core.errors import InputError
from kofn.web.app import HOST, create_app

_MAX_CONNECTIONS = 100  # a browser keeps about six open
_CAUSES_BY_ERRNO = frozendict[int | None, str](
    {errno.EADDRINUSE: "is already in use", errno.EACCES: "is reserved by the system"}
)


def serve_explorer(initial_fields: Mapping[str, str], *, port: int, open_browser: bool) -> None:
    """Print the URL and serve until Ctrl-C. A `port` of 0 selects any free port."""
    config = uvicorn.Config(
        create_app(initial_fields),
        log_level="error",
        lifespan="off",
        ws="none",
        limit_concurrency=_MAX_CONNECTIONS,
    )
    with _open_listener(port) as listener, suppress(KeyboardInterrupt):
        url = f"http://{HOST}:{listener.getsockname()[1]}/"
        print(f"Exploring at {url}\nPress Ctrl-C to stop.", flush=True)
        if open_browser:  # in a thread, since some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _open_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = _CAUSES_BY_ERRNO.get(error.errno, f"can't be opened: {error.strerror}")
        fixes = [Fix("Use any free port", "explore", {"port": None})] if port else []
        raise InputError(
            "unavailable-port", f"Port {port} {cause}.", fixes=fixes, values=[port]
        ) from None
    # Connections inherit this. Without it, a response's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
