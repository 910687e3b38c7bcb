"""A short run of `make test-faults`, and proof that its checker can fail."""

import shutil

from tests.faults import checker
from tests.faults.dropper import Dropper
from tests.faults.evidence import save_logs, unfinished_tasks
from tests.faults.trial import run_trial, schedule, wait_until_idle

SEED = 2  # one whose schedule is a single burst, so that there is one recovery to wait for


def test_a_short_seeded_run_loses_and_doubles_nothing(containers, tmp_path):
    kinds = ["kill-worker-in-mid-load", "kill-scheduler", "kill-redis", "restart-postgres"]
    try:
        result = run_trial(containers, SEED, schedule(SEED, len(kinds), kinds), burst=len(kinds))
        assert result.problems == []
    except Exception:
        save_logs(containers, tmp_path)
        print(f"The logs are in {tmp_path}. Unfinished tasks:\n{unfinished_tasks(containers)}")
        raise


def test_the_checker_notices_each_kind_of_damage(containers):
    stack, dropper = containers, Dropper(containers, seed=1)
    dropper.create_feeds()
    feed = dropper.appending[0]
    good = dropper.good(feed, rows=5)
    dropper.bad(feed)
    stack.ledger(feed, at_least=2)
    wait_until_idle(stack, dropper)
    assert checker.problems(stack, dropper) == []

    def complaints():
        return "\n".join(checker.problems(stack, dropper))

    stack.sql(f"UPDATE {feed} SET note = note || ' ' WHERE _row = 1")
    assert f"rows of {good.name} were altered" in complaints()
    stack.sql(f"INSERT INTO {feed} SELECT * FROM {feed} WHERE _row = 2")
    assert f"6 rows of {good.name}, not 5" in complaints()
    stack.sql(f"DELETE FROM {feed} WHERE _row = 2")
    assert f"4 rows of {good.name}, not 5" in complaints()

    (archived,) = (stack.data / "archive" / feed).rglob(good.name)
    shutil.copy(archived, stack.data / "quarantine" / feed)
    assert f"{good.name} should be in archive alone" in complaints()

    stack.sql("UPDATE dropflow.files SET name = %s WHERE feed = %s", good.name, feed)
    assert f"{good.name} has 2 ledger entries" in complaints()
    assert "000001.csv has 0 ledger entries" in complaints()
