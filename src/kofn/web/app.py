"""The Starlette application. It is stateless: each request has every field in its query string.

The handlers that compute are coroutines that never await, so they run one at a time.
"""

import io
from collections.abc import Mapping
from importlib import resources

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from kofn.rendering.figures import figure
from kofn.rendering.writers.data_files import write_csv
from kofn.rendering.writers.html.page import load_stylesheet
from kofn.web import views
from kofn.web.diagnostics import FieldError, attribute_errors_to_fields, encode_diagnostic
from kofn.web.fields import DEFAULT_FIELDS, MAX_FIELD_LENGTH, PRESETS, TABLE_ROWS, Fields
from kofn.web.html_templates import render_template
from kofn.web.sliders import SLIDER_STEPS
from kofn.web.state import parse_page_state

HOST = "127.0.0.1"

_MAX_QUERY_LENGTH = 32_000  # holds the longest prior text, percent-encoded, and a pin of another
_MIN_FIGURE_PIXELS = 200
_MAX_FIGURE_PIXELS = 4000
_IMAGE_MEDIA_TYPES = frozendict(png="image/png", svg="image/svg+xml", pdf="application/pdf")
# Python's own table comes from the Windows registry, where these are often wrong.
_STATIC_MEDIA_TYPES = frozendict(css="text/css", js="text/javascript")
_SECURITY_HEADERS = frozendict(
    {
        # The figure is an image, so nothing in it can run. kofn's tables align cells by attribute.
        "Content-Security-Policy": (
            "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; "
            "style-src 'self'; style-src-attr 'unsafe-inline'; "
            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        ),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
    }
)


def create_app(initial_fields: Mapping[str, str]) -> Starlette:
    """Create the explorer. A URL with no query string shows `initial_fields`."""
    page = render_template(
        "page.html",
        defaults=DEFAULT_FIELDS,
        presets=PRESETS,
        rows=TABLE_ROWS,
        image_formats=_IMAGE_MEDIA_TYPES,
        settings={
            "initialFields": dict(initial_fields),
            "steps": dict(SLIDER_STEPS),
            "maxLength": MAX_FIELD_LENGTH,
        },
    )
    return Starlette(
        routes=[
            Route("/", lambda _: HTMLResponse(page)),
            Route("/page.css", lambda _: Response(load_stylesheet(), media_type="text/css")),
            Route("/view", _get_view),
            Route("/figure.{image_format}", _download_figure),
            Route("/bayes-table.csv", _download_bayes_table),
            *_make_static_routes(),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),
            Middleware(BaseHTTPMiddleware, dispatch=_guard_request),
        ],
        exception_handlers={FieldError: _handle_field_error},
        max_body_size=0,
    )


def _make_static_routes() -> list[Route]:
    """Create one route for each script and stylesheet, so that no request selects a path."""

    def make_route(name: str, content: bytes) -> Route:
        media_type = _STATIC_MEDIA_TYPES[name.rpartition(".")[2]]
        return Route(f"/static/{name}", lambda _: Response(content, media_type=media_type))

    files = resources.files("kofn.web").joinpath("static").iterdir()
    return [
        make_route(file.name, file.read_bytes())
        for file in files
        if file.name.endswith((".css", ".js"))
    ]


async def _guard_request(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Reject oversized queries and cross-site requests for work, and add the security headers."""
    response: Response
    if len(request.scope["query_string"]) > _MAX_QUERY_LENGTH:
        message = f"The address has more than {_MAX_QUERY_LENGTH:,} characters. Shorten the fields."
        response = PlainTextResponse(message, 414)
    elif request.headers.get("sec-fetch-site") == "cross-site" and request.scope["path"] != "/":
        response = PlainTextResponse("Other sites may link only to the explorer's page.", 403)
    else:
        response = await call_next(request)
    response.headers.update(_SECURITY_HEADERS)
    return response


async def _get_view(request: Request) -> Response:
    fields = Fields(request.query_params)
    width, height = (
        min(max(fields.parse_count(dimension), _MIN_FIGURE_PIXELS), _MAX_FIGURE_PIXELS)
        for dimension in ("width", "height")
    )
    with attribute_errors_to_fields("prior"):
        return JSONResponse(views.render_view(parse_page_state(fields), width, height))


async def _download_figure(request: Request) -> Response:
    image_format = request.path_params["image_format"]
    if image_format not in _IMAGE_MEDIA_TYPES:
        return PlainTextResponse(f"The figure comes as {', '.join(_IMAGE_MEDIA_TYPES)}.", 404)
    with attribute_errors_to_fields("prior"):
        report = views.build_page_report(parse_page_state(Fields(request.query_params)))
        image = figure.render_image(views.build_page_chart(report), image_format)
    return _make_attachment(image, f"kofn.{image_format}", _IMAGE_MEDIA_TYPES[image_format])


async def _download_bayes_table(request: Request) -> Response:
    with attribute_errors_to_fields("prior"):
        table = parse_page_state(Fields(request.query_params)).current.posterior.table()
    buffer = io.BytesIO()
    write_csv(table.report(), buffer)
    return _make_attachment(buffer.getvalue(), "bayes-table.csv", "text/csv")


def _make_attachment(content: bytes, file_name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(content, media_type=media_type, headers=headers)


def _handle_field_error(_request: Request, error: Exception) -> Response:
    assert isinstance(error, FieldError)
    diagnostics = [encode_diagnostic(diagnostic) for diagnostic in error.diagnostics]
    return JSONResponse({"fields": error.fields, "diagnostics": diagnostics}, 422)
