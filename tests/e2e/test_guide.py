"""The manual's guide as it is written, and its alert to a real mail server and a webhook."""

import email
import email.policy
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.support.stack import CHECKOUT, docker, free_ports, wait_until

FEEDS = ("sales", "customers", "prices")
FAILS = """
from airflow.sdk import DAG, task

with DAG("goes_wrong"):
    task(lambda: 1 / 0, task_id="divide")()
"""


@pytest.fixture(scope="module")
def followed(stack):
    blocks = re.findall(r"```(sh|console)\n(.*?)```", (CHECKOUT / "docs/guide.md").read_text(), re.DOTALL)
    assert len(blocks) >= 10
    for kind, text in blocks:
        if kind == "sh":
            stack.run("bash", "-ec", text)
            continue
        for command, _, expected in (step.partition("\n") for step in re.split(r"(?m)^\$ ", text)[1:]):
            wait_until(
                lambda command=command, expected=expected: (
                    stack.run("bash", "-c", command, check=False).stdout == expected
                ),
                f"{command} to print {expected}",
                interval=1,
            )
    yield stack
    for feed in FEEDS:
        (stack.root / "config" / "feeds" / f"{feed}.yaml").unlink()
        for stage in ("feeds", "processing", "quarantine"):
            shutil.rmtree(stack.data / stage / feed, ignore_errors=True)


@pytest.fixture
def receivers(followed):
    """Their messages, and a function that starts the webhook, which is down at first."""
    stack, mails, hooks = followed, [], []
    host = "127.0.0.1"
    if stack.in_containers:  # this host, as the stack's own network knows it
        host = docker(
            "network",
            "inspect",
            f"{stack.setting('PROJECT')}_default",
            "-f",
            "{{(index .IPAM.Config 0).Gateway}}",
        )
    mail_port, hook_port = free_ports(2)

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            mails.append(f"{message['subject']}\n{message.get_body(['plain']).get_content()}")
            return "250 OK"

    class Hook(BaseHTTPRequestHandler):
        is_up = False

        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.is_up:
                hooks.append(f"{sent['title']}\n{sent['message']}")
            self.send_response(200 if self.is_up else 503)
            self.end_headers()

    smtp, web = Controller(Mailbox(), host, mail_port), HTTPServer((host, hook_port), Hook)
    smtp.start()
    threading.Thread(target=web.serve_forever, daemon=True).start()
    paths = [
        f"mailto://{host}:{mail_port}?from=dropflow@example.com&to=data@example.com",
        f"json://{host}:{hook_port}",
    ]
    extra = json.dumps({"config": [{"path": path} for path in paths]})
    stack.api("POST", "connections", json={"connection_id": "alerts", "conn_type": "apprise", "extra": extra})
    yield mails, hooks, lambda: setattr(Hook, "is_up", True)
    stack.api("DELETE", "connections/alerts")
    smtp.stop()
    web.shutdown()
    web.server_close()


def titles(messages, words):
    return [title for title in (each.partition("\n")[0] for each in messages) if words in title]


def test_the_missing_shop_and_a_failed_dag_are_told_and_a_receiver_that_is_down_misses_nothing(
    followed, receivers
):
    stack, (mails, hooks, start_hook) = followed, receivers
    stack.add_dag("goes_wrong", FAILS)
    stack.trigger("goes_wrong")
    late = "Feed sales is late: no file came for shop west by its deadline."
    wait_until(lambda: titles(mails, late), "the mail")
    assert any(f"{stack.url}/drops/?feed=sales" in mail for mail in mails)
    assert "shop west" in stack.admin.get("/drops/").text

    stack.drop("sales", "sales_west_2026-03-04.csv", "SKU;Qty;Amount;Card\nA1;1;1,00;4929\n")
    stack.ledger("sales", 4)
    start_hook()
    for messages in (mails, hooks):
        wait_until(lambda each=messages: len(titles(each, late)) == 2, "the all-clear")
        wait_until(
            lambda each=messages: any("DAG goes_wrong failed" in one for one in each), "the failed run"
        )
        assert titles(messages, late) == [f"Dropflow: {late}", f"Dropflow, cleared: {late}"]
    (stack.root / "dags" / "goes_wrong.py").unlink()


def test_reload_and_remove(followed):
    stack, settings = followed, followed.root / "config" / "feeds" / "customers.yaml"
    settings.write_text(settings.read_text() + "types: {id: integer}\n")
    assert stack.make("reload", FEED="customers", input="no\n", check=False).returncode
    assert "from 2 files" in stack.make("reload", FEED="customers", input="yes\n").stdout
    assert stack.sql("SELECT id, town FROM customers") == [(1, "Bath")]
    events = "SELECT e.extra ->> 'change' FROM asset_event e JOIN asset a ON a.id = asset_id WHERE name = %s"
    assert ("reloaded",) in stack.metadata(events, "warehouse.customers")

    assert "the table customers" in stack.make("remove", FEED="customers", CONFIRM="yes").stdout
    stale = "SELECT 1 FROM dag WHERE dag_id = 'feed_customers' AND is_stale"
    wait_until(lambda: stack.metadata(stale), "the DAG to go")
    assert "customers" not in stack.make("status", check=False).stdout.partition("Needs attention")[2]
