"""A stack that loads into a second Postgres, under a real Prometheus."""

import re
import shutil
import subprocess

import httpx
import psycopg
import pytest

from tests.faults.engine import crash, running
from tests.support.stack import CHECKOUT, docker, free_ports, wait_until

pytestmark = pytest.mark.slow

TOKEN = "a-long-random-text"
ROWS = 300_000


@pytest.fixture(scope="module")
def stack(clone):
    stack = clone()
    (stack.root / ".private.env").write_text(f"AIRFLOW__DROPFLOW__METRICS_TOKEN={TOKEN}\n")
    stack.up()
    return stack


@pytest.fixture
def company(stack):
    """Its address from this host."""
    image, [port] = docker("inspect", "-f", "{{.Config.Image}}", *stack.containers("postgres")), free_ports(1)
    network = ("--network", f"{stack.setting('PROJECT')}_default", "--network-alias", "company")
    server = ("--user", "postgres", "-p", f"127.0.0.1:{port}:5432", "-e", "POSTGRES_PASSWORD=pw")
    container = docker("run", "-d", *network, *server, image)
    login = {"host": "company", "login": "postgres", "password": "pw", "schema": "postgres"}
    stack.api("POST", "connections", json={"connection_id": "company", "conn_type": "postgres", **login})
    yield f"postgresql://postgres:pw@127.0.0.1:{port}/postgres"
    docker("rm", "--force", "--volumes", container)


def connected(dsn):
    try:
        return psycopg.connect(dsn, autocommit=True)
    except psycopg.OperationalError:
        return None


def test_a_kill_in_mid_load_costs_the_companys_table_nothing_and_commands_follow_the_feed(stack, company):
    with wait_until(lambda: connected(company), "the second Postgres") as database:

        def count():
            return database.execute("SELECT count(*), count(DISTINCT n) FROM retail.sales").fetchone()

        database.execute("CREATE SCHEMA retail; CREATE TABLE retail.sales (n bigint)")
        stack.add_feeds("sales", settings="connection: company\ntable: retail.sales\n")
        stack.drop("sales", "first.csv", "n\n0\n")
        wait_until(lambda: count() == (1, 1), "the first file")

        with psycopg.connect(company) as holder:
            holder.execute("LOCK dropflow.files IN SHARE MODE")  # keeps the rows written and not committed
            stack.drop("sales", "large.csv", "n\n" + "".join(f"{n + 1}\n" for n in range(ROWS)))
            blocked = "SELECT 1 FROM pg_locks WHERE relation = 'dropflow.files'::regclass AND NOT granted"
            wait_until(lambda: database.execute(blocked).fetchone(), "the load to reach its commit")
            crash(running(stack, "worker"))
        assert count() == (1, 1)
        wait_until(lambda: count() == (ROWS + 1, ROWS + 1), "the load to run again", timeout=240, interval=1)

        [(load_id,)] = database.execute("SELECT load_id FROM dropflow.files WHERE name = 'large.csv'")
        assert "large.csv" in stack.admin.get("/drops/").text
        assert 'id="sample"' in stack.admin.get(f"/drops/files/{load_id}").text
        assert re.search(r" 2 +0 +0  sales$", stack.make("status", check=False).stdout, re.MULTILINE)
        stack.make("unload", ID=load_id)
        assert (count(), stack.ledger("sales")) == ((1, 1), [])


def test_prometheus_scrapes_the_stack_and_a_shipped_rule_fires_when_it_stops(stack, tmp_path):
    if not shutil.which("prometheus"):
        pytest.skip("needs Prometheus. On Debian: apt-get install prometheus")
    wrong = httpx.get(f"{stack.url}/drops/metrics", headers={"Authorization": "Bearer wrong"})
    assert wrong.status_code == stack.admin.get("/drops/metrics").status_code == 401
    stack.drop("report", "a.csv", "n\n1\n2\n")
    stack.ledger("report", 1)

    example = re.findall(
        r"```yaml\n(rule_files.*?)```", (CHECKOUT / "docs/alerts.md").read_text(), re.DOTALL
    )[0]
    example = example.replace("/srv/dropflow", str(CHECKOUT)).replace("8080", stack.setting("PORT"))
    (tmp_path / "prometheus.yml").write_text(
        "global: {scrape_interval: 8s, evaluation_interval: 2s}\n" + example
    )
    [port] = free_ports(1)
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    def values(query):
        try:
            answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
        except httpx.TransportError:
            return []
        return [each["value"][1] for each in answer.json()["data"]["result"]] if answer.is_success else []

    with subprocess.Popen(["prometheus", *options], cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            assert wait_until(
                lambda: values('dropflow_rows_total{feed="report"}'), "a scrape", interval=1
            ) == ["2"]
            wait_until(lambda: values("dropflow_service_up") == ["1"] * 7, "healthy services", interval=1)
            assert float(*values('dropflow_feed_delay_seconds{feed="report"}')) > 0
            down = 'ALERTS{alertname="DropflowDown", alertstate="firing"}'
            assert values(down) == []
            stack.down()
            wait_until(lambda: values(down), "the rule to fire", timeout=180, interval=1)
        finally:
            server.terminate()
