import os
import subprocess
import sys

SCRIPT = """
import os, sys
from dropflow.pipeline import loading, warming
from dropflow.settings import parse_settings

threads = os.listdir("/proc/self/task")
warming.warm_up()
assert os.listdir("/proc/self/task") == threads
modules = set(sys.modules)
parse_settings("", "")
assert set(sys.modules) == modules
"""


def test_warming_up_leaves_a_fork_no_thread_to_miss_and_no_validator_to_build():
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, check=True)
