"""A short run of `make test-faults`."""

from tests.faults.evidence import save_logs, unfinished_tasks
from tests.faults.trial import run_trial, schedule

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
