import secrets
import shutil
from contextlib import contextmanager

import pytest

from tests.support.browser import browser_on, find_chromium


@pytest.fixture(scope="package")
def feeds(stack):
    """Fresh feeds: for the browser, for requests, a paused one, and a paused one with settings."""
    names = {use: f"{use}_{secrets.token_hex(3)}" for use in ("browsed", "live", "paused", "picky")}
    settings = stack.root / "config" / "feeds" / f"{names['picky']}.yaml"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text("pattern: '*.csv'\ndone_marker: .done\n")
    stack.add_feeds(*names.values())
    for use in ("paused", "picky"):
        stack.pause(f"feed_{names[use]}")
    yield names
    for name in names.values():
        stack.pause(f"feed_{name}")
        for stage in ("feeds", "processing", "quarantine"):
            shutil.rmtree(stack.data / stage / name, ignore_errors=True)
    settings.unlink()


@pytest.fixture(scope="package")
def user_with(stack):
    """`with user_with(role) as client`. A role is a name, or a list of (action, resource)."""

    def call(method, path, **arguments):
        response = stack.admin.request(method, f"/auth/fab/v1/{path}", **arguments)
        assert response.is_success, response.text

    @contextmanager
    def user(role):
        name, password = f"user_{secrets.token_hex(3)}", secrets.token_hex(12)
        is_new = not isinstance(role, str)
        if is_new:
            actions = [{"action": {"name": action}, "resource": {"name": on}} for action, on in role]
            call("POST", "roles", json={"name": name, "actions": actions})
        person = {"username": name, "first_name": name, "last_name": name, "email": f"{name}@example.com"}
        call(
            "POST",
            "users",
            json={**person, "password": password, "roles": [{"name": name if is_new else role}]},
        )
        try:
            with stack.login(name, password) as client:
                yield client
        finally:
            call("DELETE", f"users/{name}")
            if is_new:
                call("DELETE", f"roles/{name}")

    return user


@pytest.fixture(scope="module")
def browser(stack):
    if not find_chromium():
        pytest.skip("needs a browser. On Debian: apt-get install chromium chromium-driver")
    with browser_on(stack.url) as browser:
        browser.log_in("admin", stack.setting("ADMIN_PASSWORD"))
        yield browser
