"""Drives a Dropflow project as its user would: through make, its folders, the REST API and SQL."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import httpx
import psycopg
from dotenv import dotenv_values, set_key

CHECKOUT = Path(__file__).resolve().parents[2]


def wait_until(condition, what, timeout=120, interval=0.2):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}")
        time.sleep(interval)
    return value


def has_engine():
    if os.environ.get("DROPFLOW_TEST_LOCAL") or not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def free_ports(count):
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def docker(*words):
    return subprocess.run(["docker", *words], check=True, capture_output=True, text=True).stdout.strip()


class Stack:
    """A project folder, whose stack may or may not be running."""

    def __init__(self, root):
        self.root = Path(root)
        self.data = self.root / "data"
        self.in_containers = has_engine()
        self._runner = None

    @classmethod
    def throwaway(cls, root, **settings):
        """A copy of this checkout's files, without its data or secrets, on ports of its own."""
        ignored = shutil.ignore_patterns("__pycache__", "feeds")
        Path(root).mkdir(parents=True, exist_ok=True)
        for name in ("config", "dags", "docker", "plugins", "requirements", "scripts", "tests/dags"):
            shutil.copytree(CHECKOUT / name, Path(root, name), ignore=ignored)
        for name in (
            ".dockerignore",
            ".env",
            "Dockerfile",
            "Makefile",
            "docker-compose.yaml",
            "requirements.txt",
        ):
            shutil.copy(CHECKOUT / name, root)
        stack = cls(root)
        stack.use_free_ports()
        stack.configure(**settings)
        return stack

    def use_free_ports(self):
        names = ("PORT", "WAREHOUSE_PORT", "REDIS_PORT", "RABBITMQ_PORT")
        self.configure(**dict(zip(names, free_ports(len(names)), strict=True)))

    def configure(self, **settings):
        for name, value in settings.items():
            set_key(self.root / ".env", name, str(value), quote_mode="never")

    def setting(self, name):
        """A value from .env, .secrets.env or .instance."""
        files = (self.root / file for file in (".env", ".secrets.env", ".instance"))
        return {key: value for file in files for key, value in dotenv_values(file).items()}[name]

    # Starting and stopping

    def run(self, *command, check=True, input=""):
        done = subprocess.run(
            command, cwd=self.root, env=self._environment(), input=input, capture_output=True, text=True
        )
        if check and done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stdout}\n{done.stderr}")
        return done

    def make(self, target, *, check=True, input="", **variables):
        assignments = (f"{name}={value}" for name, value in variables.items())
        return self.run("make", "-s", target, *assignments, check=check, input=input)

    def up(self, **variables):
        if self.in_containers:
            return self.make("up", **variables)
        with (self.root / "local.log").open("a") as log:
            self._runner = subprocess.Popen(
                ["scripts/local"], cwd=self.root, env=self._environment(), stdout=log, stderr=log
            )
        wait_until(self._answers, f"make local; see {self.root}/local.log", timeout=400)
        return self.run("scripts/run", "python", "-m", "dropflow.stack.ready")

    def down(self):
        if self.in_containers:
            self.make("down")
        elif self._runner:
            self._runner.send_signal(signal.SIGTERM)
            self._runner.wait()

    def destroy(self):
        """Remove the containers and volumes of a throwaway stack."""
        if not self.in_containers:
            self.down()
        elif (self.root / ".instance").exists():
            self.run("scripts/compose", "down", "--volumes", "--remove-orphans", "--timeout", "0")

    def containers(self, service=None, *, stopped_too=False):
        filters = [f"--filter=label=com.docker.compose.project={self.setting('PROJECT')}"]
        if service:
            filters.append(f"--filter=label=com.docker.compose.service={service}")
        return docker("ps", "--quiet", f"--all={stopped_too}", *filters).split()

    def _environment(self):
        """Ours, less whatever would override the project's own settings."""
        overridden = {*dotenv_values(self.root / ".env"), "MAKEFLAGS", "ARGS", "PYTHONPATH"}
        return {
            name: value
            for name, value in os.environ.items()
            if name not in overridden and not name.startswith(("AIRFLOW", "DROPFLOW_DATA", "DROPFLOW_FEED"))
        }

    def _answers(self):
        assert self._runner.poll() is None, (self.root / "local.log").read_text()[-4000:]
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/v2/monitor/health").is_success

    # The two databases

    def dsn(self, user="warehouse", database="warehouse"):
        secret = {"airflow": "AIRFLOW_DB"}.get(user, user.upper())
        password, port = self.setting(f"{secret}_PASSWORD"), self.setting("WAREHOUSE_PORT")
        return f"postgresql://{user}:{password}@127.0.0.1:{port}/{database}"

    def sql(self, query, *params, user="warehouse", database="warehouse"):
        with psycopg.connect(self.dsn(user, database), autocommit=True, connect_timeout=5) as connection:
            cursor = connection.execute(query, params or None)
            return cursor.fetchall() if cursor.description else []

    def metadata(self, query, *params):
        """Query Airflow's own database."""
        return self.sql(query, *params, user="airflow", database="airflow")

    # Airflow

    @property
    def url(self):
        return f"http://localhost:{self.setting('PORT')}"

    def login(self, username="admin", password=None):
        """An HTTP client with that user's token."""
        credentials = {"username": username, "password": password or self.setting("ADMIN_PASSWORD")}
        token = httpx.post(f"{self.url}/auth/token", json=credentials, timeout=60).raise_for_status().json()
        return httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {token['access_token']}"}, timeout=60
        )

    @cached_property
    def admin(self):
        return self.login()

    def api(self, method, path, **arguments):
        response = self.admin.request(method, f"/api/v2/{path}", **arguments)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def add_dag(self, dag_id, source):
        """Write dags/DAG_ID.py, and wait until Airflow has the DAG."""
        (self.root / "dags" / f"{dag_id}.py").write_text(source)
        wait_until(lambda: self.metadata("SELECT 1 FROM serialized_dag WHERE dag_id = %s", dag_id), dag_id)
        self.pause(dag_id, False)

    def pause(self, dag_id, paused=True):
        self.api("PATCH", f"dags/{dag_id}", json={"is_paused": paused})

    def trigger(self, dag_id, **conf):
        return self.api("POST", f"dags/{dag_id}/dagRuns", json={"logical_date": None, "conf": conf})[
            "dag_run_id"
        ]

    def finish(self, dag_id, run_id, timeout=120):
        """Wait for the run to end, and return its state."""
        query = (
            "SELECT state FROM dag_run WHERE dag_id = %s AND run_id = %s AND state IN ('success', 'failed')"
        )
        return wait_until(lambda: self.metadata(query, dag_id, run_id), f"{dag_id} to end", timeout)[0][0]

    def states(self, dag_id, run_id):
        """Each task's state, by task id and map index."""
        query = "SELECT task_id, map_index, state FROM task_instance WHERE dag_id = %s AND run_id = %s"
        return {(task, index): state for task, index, state in self.metadata(query, dag_id, run_id)}

    def results(self, dag_id, run_id):
        """Each task's return value, by task id and map index."""
        query = "SELECT task_id, map_index, value FROM xcom WHERE dag_id = %s AND run_id = %s AND key = %s"
        return {
            (task, index): value
            for task, index, value in self.metadata(query, dag_id, run_id, "return_value")
        }

    def task_log(self, dag_id, run_id, task_id, map_index=-1, try_number=1):
        path = f"dags/{dag_id}/dagRuns/{quote(run_id)}/taskInstances/{task_id}/logs/{try_number}"
        return str(self.api("GET", path, params={"map_index": map_index, "full_content": True})["content"])

    def waiting_run(self, dag_id):
        """The id of the run whose `wait` task is deferred, if there is one."""
        query = (
            "SELECT run_id FROM task_instance WHERE dag_id = %s AND task_id = 'wait' AND state = 'deferred'"
        )
        return next((run_id for (run_id,) in self.metadata(query, dag_id)), None)

    # Feeds

    def add_feeds(self, *names, settings=None):
        """Make the folders, and wait until their sensors are deferred."""
        for name in names:
            if settings:
                (self.root / "config" / "feeds" / f"{name}.yaml").write_text(settings)
            (self.data / "feeds" / name).mkdir(exist_ok=True)
        for name in names:
            wait_until(lambda name=name: self.waiting_run(f"feed_{name}"), f"the feed {name} to wait")

    def drop(self, feed, name, content):
        path = self.data / "feeds" / feed / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def ledger(self, feed, at_least=0):
        """The feed's entries as (name, state, rows), once there are that many."""
        query = "SELECT name, state, rows FROM dropflow.files WHERE feed = %s ORDER BY name, load_id"
        wait_until(lambda: len(self.sql(query, feed)) >= at_least, f"{at_least} entries of {feed}")
        return self.sql(query, feed)

    def files_in(self, stage, feed):
        """The sorted names of the dropped files under data/STAGE/FEED."""
        names = (name for _, _, names in os.walk(self.data / stage / feed) for name in names)
        return sorted(
            name for name in names if not name.startswith(".") and not name.endswith(".quarantine-reason.txt")
        )
