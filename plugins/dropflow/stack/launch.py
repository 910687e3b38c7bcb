"""Starts one Airflow service: `python -m dropflow.stack.launch scheduler`."""

import gc
import os
import sys
import time
from pathlib import Path

from dropflow.stack import prune_timer

# docker/probe reads these. Under `make local` nothing does.
PROBED = Path("/opt/dropflow/probe").exists()
STARTED_FILE = Path("/tmp/started")


def main() -> None:
    if PROBED:
        STARTED_FILE.write_text(f"{int(time.time())}\n")
    # Airflow's heap is large and long-lived, and by default Python searches it for cycles far too often.
    gc.set_threshold(20_000, 10, 10)
    service = sys.argv[1]
    if service == "celery":
        # A killed worker leaves its pid file behind, and would then refuse to start.
        pid_file = Path(os.environ.get("TMPDIR", "/tmp"), f"dropflow-worker-{os.getpid()}.pid")
        pid_file.unlink(missing_ok=True)
        sys.argv += ["--pid", str(pid_file)]

    if service == "scheduler":
        prune_timer.start()

    from airflow.__main__ import main as airflow

    from dropflow.stack import patches

    patches.apply(service)
    if service == "celery":
        from dropflow.stack import worker

        worker.install(report_liveness=PROBED)
    airflow()


if __name__ == "__main__":
    main()
