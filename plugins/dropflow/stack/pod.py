"""The first program of a task's pod: `python -m dropflow.stack.pod COMMAND...` runs Airflow's supervisor.

A task goes on when its pod is told to stop. Kubernetes would then kill the supervisor with it, before the log
is in the bucket. So the task alone is killed, a little earlier.
"""

import signal
import subprocess
import sys
from contextlib import suppress

# Less than terminationGracePeriodSeconds in config/cluster/pod-template.yaml.
_SECONDS_TO_FINISH = 15


def main() -> int:
    supervisor = subprocess.Popen(sys.argv[1:])

    def ask_to_stop(*_: object) -> None:
        supervisor.terminate()
        signal.alarm(_SECONDS_TO_FINISH)

    def kill_the_task(*_: object) -> None:
        import psutil

        for process in psutil.Process(supervisor.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    signal.signal(signal.SIGTERM, ask_to_stop)
    signal.signal(signal.SIGALRM, kill_the_task)
    return supervisor.wait()


if __name__ == "__main__":
    sys.exit(main())
