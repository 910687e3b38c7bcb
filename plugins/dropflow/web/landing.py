"""Sends a sender from Airflow's own pages, which would only refuse them, to their feed."""

from typing import Any

from dropflow.web import ROUTE


class SenderLanding:
    """Middleware of the whole webserver. It looks only at a browser's request for a page of the UI."""

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "http" and scope["method"] == "GET":
            root = scope.get("root_path", "").rstrip("/")
            first = scope["path"].removeprefix(root).lstrip("/").partition("/")[0]
            wants_page = b"text/html" in dict(scope["headers"]).get(b"accept", b"")
            if wants_page and first not in (ROUTE, "auth", "api", "static") and await _is_sender(scope):
                from fastapi.responses import RedirectResponse

                return await RedirectResponse(f"{root}/{ROUTE}/")(scope, receive, send)
        return await self._app(scope, receive, send)  # type: ignore[no-any-return]


async def _is_sender(scope: Any) -> bool:
    from fastapi import Request

    from dropflow.airflow.internals.people import user_of_cookie
    from dropflow.web.access import is_sender

    user = await user_of_cookie(Request(scope))
    return user is not None and is_sender(user)
