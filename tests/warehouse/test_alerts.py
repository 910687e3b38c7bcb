"""Lateness, and which messages a receiver gets."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from dropflow.monitor import alerts, problems
from dropflow.monitor.lateness import lateness
from dropflow.monitor.snapshot import snapshot


@pytest.fixture
def warehouses(orders):
    with orders.warehouses() as warehouses:
        yield warehouses


def at(day, hour):
    return datetime(2026, 3, day, hour, tzinfo=UTC)  # the 6th is a Friday


@pytest.mark.parametrize("source", ["name_columns: '{shop}_*.csv'", "rename: {Store: shop}"])
def test_a_feed_is_late_until_each_shop_has_sent_since_the_deadline_before(orders, warehouses, source):
    expect = "expect: {by: '0 9 * * 1-5', each: {shop: [North, South]}}\ntimezone: America/New_York"
    orders.configure(f"{source}\n{expect}")

    def send(shop, moment):
        entry = orders.load(
            f"{'Store' if 'Store' in source else 'x'},n\n{shop},{moment.day}\n", f"{shop}_{moment.day}.csv"
        )
        orders.sql(f"UPDATE dropflow.files SET arrived_at = '{moment}' WHERE load_id = {entry.load_id}")

    def missing(now):
        late = lateness(warehouses.main, "orders", orders.feed.settings(), now)
        return late and late.missing

    assert missing(at(6, 15)) == ["shop North", "shop South"]
    send("north", at(6, 10))
    send("south", at(5, 10))
    assert (missing(at(6, 13)), missing(at(6, 15))) == (None, ["shop South"])
    send("south", at(6, 16))
    assert missing(at(6, 17)) is missing(at(8, 20)) is None
    assert missing(at(9, 15)) == ["shop North"]


class Receiver:
    def __init__(self):
        self.is_up, self.messages = True, []

    def __call__(self, title, body):
        if self.is_up:
            self.messages.append(f"{title}\n{body}")
        return self.is_up

    def take(self):
        taken, self.messages = self.messages, []
        return taken


def test_each_problem_is_told_once_grouped_in_a_flood_and_kept_for_a_receiver_that_is_down(
    orders, warehouses
):
    mail, hook = Receiver(), Receiver()

    def round():
        [state] = snapshot(warehouses, [orders.feed])
        alerts.note(warehouses.main, list(problems.of_feed(state, warehouses.main, is_paused=False)))
        alerts.deliver(warehouses.main, {"mail": mail, "hook": hook}, "https://airflow.example")

    orders.configure("types: {n: integer}")
    hook.is_up = False
    entry = orders.load("n\n1\nsecret\n", "@all <a>\n.csv")
    round()
    round()
    [message] = mail.take()
    assert message.endswith(f"https://airflow.example/drops/files/{entry.load_id}")
    assert not any(part in message for part in ("secret", "@all", "<a>"))

    for number in range(30):
        orders.load(f"n\n{number}\nx\n", f"{number}.csv")
    round()
    assert [each.partition("\n")[0] for each in mail.take()] == [
        "Dropflow: 30 files in the quarantine of feed orders"
    ]

    orders.configure("")
    orders.retry()
    round()
    hook.is_up = True
    round()
    round()
    assert [each.partition(" files")[0] for each in mail.take()] == ["Dropflow, cleared: 31"]
    assert [each.partition(" files")[0] for each in hook.take()] == ["Dropflow: 31", "Dropflow, cleared: 31"]
    assert orders.sql("SELECT * FROM dropflow.alerts") == []


@pytest.mark.parametrize(("free", "told"), [(11, []), (9, ["The disk that holds data/ is 91% full."])])
def test_a_disk_is_nearly_full_from_nine_tenths(monkeypatch, tmp_path, free, told):
    monkeypatch.setattr(problems.shutil, "disk_usage", lambda _: SimpleNamespace(used=100 - free, free=free))
    assert [problem.text for problem in problems.of_disk("data/", tmp_path)] == told
