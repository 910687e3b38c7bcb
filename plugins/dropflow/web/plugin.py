"""Registers the page. Every Airflow process imports this, each task among them, so it imports little."""

from typing import Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

from dropflow.web import ROUTE
from dropflow.web.landing import SenderLanding

# An image keeps its colours when its link is selected, so the light theme's has a fill that shows on blue.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" stroke="{line}" fill="{fill}" '
    'stroke-width="2" stroke-linejoin="round"><path d="M12 2c4 5 8 9 8 13a8 7.5 0 0 1-16 0c0-4 4-8 8-13z"/>'
    "</svg>"
)


async def _serve(scope: Any, receive: Any, send: Any) -> None:
    """The app, imported when someone first opens the page."""
    from dropflow.web.app import app

    await app(scope, receive, send)


def _icon(*, line: str, fill: str) -> str:
    return f"data:image/svg+xml,{quote(_ICON.format(line=line, fill=fill))}"


class DropsPlugin(AirflowPlugin):
    name = "dropflow"
    fastapi_apps = [{"name": "Drops", "app": _serve, "url_prefix": f"/{ROUTE}"}]  # noqa: RUF012
    fastapi_root_middlewares = [{"name": "Drops", "middleware": SenderLanding}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Drops",
            "href": f"{ROUTE}/",  # relative, so that it follows `[api] base_url`
            "url_route": ROUTE,
            "destination": "nav",
            "nav_top_level": True,
            "icon": _icon(line="#3e5871", fill="#fff"),
            "icon_dark_mode": _icon(line="#a3b0be", fill="none"),
        }
    ]
