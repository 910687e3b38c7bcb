"""Registers the page. Every Airflow process imports this, each task among them, so it imports little."""

from typing import Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

ROUTE = "drops"

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="{}" stroke-width="2" '
    'stroke-linecap="round" stroke-linejoin="round"><path d="M12 3v11m-4-4 4 4 4-4M3 14v6h18v-6"/></svg>'
)


async def _serve(scope: Any, receive: Any, send: Any) -> None:
    """The app, imported when someone first opens the page."""
    from dropflow.web.app import app

    await app(scope, receive, send)


def _icon(colour: str) -> str:
    return f"data:image/svg+xml,{quote(_ICON.format(colour))}"


class DropsPlugin(AirflowPlugin):
    name = "dropflow"
    fastapi_apps = [{"name": "Drops", "app": _serve, "url_prefix": f"/{ROUTE}"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Drops",
            "href": f"{ROUTE}/",  # relative, so that it follows `[api] base_url`
            "url_route": ROUTE,
            "destination": "nav",
            "nav_top_level": True,
            "icon": _icon("#3e5871"),
            "icon_dark_mode": _icon("#a3b0be"),
        }
    ]
