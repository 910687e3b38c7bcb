"""Renders the templates, with everything escaped and nothing allowed from another site."""

import json
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse, PlainTextResponse, Response

from dropflow.web import ROUTE

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"number": "{:,}".format, "json": json.dumps}


def root_of(request: Request) -> str:
    """The page's own path, which `[api] base_url` may move."""
    return str(request.scope["root_path"])


def page(request: Request, template: str, *, status: int = HTTPStatus.OK, **values: Any) -> HTMLResponse:
    root = root_of(request)

    def view(**changes: object) -> str:
        """The overview's address with these parameters changed."""
        parameters = {**request.query_params, **changes}
        return f"{root}/?{urlencode({name: value for name, value in parameters.items() if value})}"

    text = _templates.get_template(template).render(
        root=root, airflow=root.removesuffix(f"/{ROUTE}"), view=view, **values
    )
    return HTMLResponse(text, status, HEADERS)


def refusal(request: Request, status: int, message: str) -> Response:
    """A page for a person who followed a link, and one line for a script."""
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse(message, status, HEADERS)
    return page(request, "refusal.html", status=status, problem=HTTPStatus(status), message=message)
