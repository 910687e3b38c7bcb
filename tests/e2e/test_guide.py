"""The manual's guide as it is written, and its alert to a real mail server and a webhook."""

import json
import re
import shutil
import subprocess
import threading
from pathlib import Path

import aiosmtpd
import public
import pytest

from tests.support import receivers as receivers_program
from tests.support.stack import CHECKOUT, free_ports, wait_until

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
    """Their messages, and a function that starts the webhook. They run beside the scheduler."""
    stack, messages = followed, {"mail": [], "hook": []}
    folder = stack.data / ".dropflow-receivers"
    for package in (aiosmtpd, public):  # the image lacks them
        shutil.copytree(Path(package.__file__).parent, folder / package.__name__)
    program = Path(shutil.copy(receivers_program.__file__, folder)).relative_to(stack.root)
    mail_port, hook_port = map(str, free_ports(2))
    command = [
        "scripts/run",
        "python",
        f"/{program}" if stack.in_containers else program,
        mail_port,
        hook_port,
    ]
    paths = [
        f"mailto://127.0.0.1:{mail_port}?from=dropflow@example.com&to=data@example.com",
        f"json://127.0.0.1:{hook_port}",
    ]
    extra = json.dumps({"config": [{"path": path} for path in paths]})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=stack.root, env=stack._environment(), **pipes) as process:

        def listen():
            for receiver, text in map(json.loads, process.stdout):
                messages[receiver].append(text)

        (listener := threading.Thread(target=listen)).start()
        stack.api(
            "POST", "connections", json={"connection_id": "alerts", "conn_type": "apprise", "extra": extra}
        )
        yield messages["mail"], messages["hook"], lambda: print(file=process.stdin, flush=True)
        stack.api("DELETE", "connections/alerts")
        process.stdin.close()
        listener.join()
    shutil.rmtree(folder)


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
    assert stack.metadata("SELECT is_stale FROM dag WHERE dag_id = 'feed_customers'") == [(True,)]
    assert stack.metadata("SELECT DISTINCT state FROM dag_run WHERE dag_id = 'feed_customers'") == [
        ("success",)
    ]
    assert "customers" not in stack.make("status", check=False).stdout.partition("Needs attention")[2]
