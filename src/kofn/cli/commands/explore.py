"""`kofn explore`."""

import re
from typing import Annotated

from cyclopts import Parameter

from kofn.core.validation import make_type_error
lazy from kofn.web.server import serve_explorer
lazy from kofn.web.state import make_initial_fields

_MAX_PORT = 65535


def run_explore(
    counts: Annotated[str | None, Parameter(allow_leading_hyphen=True, metavar="K/N")] = None,
    /,
    *,
    prior: Annotated[str | None, Parameter(metavar="P")] = None,
    port: Annotated[str | None, Parameter(allow_leading_hyphen=True, metavar="N")] = None,
    no_browser: bool = False,
) -> None:
    """Move the prior and the data in a browser, and watch the posterior.

    ```
    kofn explore
    kofn explore 12/20 --prior "beta(10,10)"
    kofn explore --port 8000 --no-browser
    ```

    The page is served to this computer alone, and works offline. Ctrl-C stops it.

    Args:
        counts: The successes and trials to start from; 7/10 by default.
        prior: The prior text to start from; uniform by default.
        port: The port to serve on; any free one by default.
        no_browser: Print the address without opening it.
    """
    initial_fields = make_initial_fields(counts, prior)
    serve_explorer(initial_fields, port=_parse_port(port), open_browser=not no_browser)


def _parse_port(text: str | None) -> int:
    """Parse a port number. None gives 0, which selects any free port."""
    if text is None:
        return 0
    if not re.fullmatch("[0-9]{1,5}", text) or int(text) > _MAX_PORT:
        raise make_type_error("port", f"a whole number up to {_MAX_PORT}, such as 8000", text)
    return int(text)
