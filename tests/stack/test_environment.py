"""What the services are told, in each set-up."""

import pytest
import yaml
from dotenv import dotenv_values

from dropflow.errors import DropflowError
from dropflow.stack.cluster import write_pod_template
from dropflow.stack.environment import environment
from tests.support.stack import CHECKOUT

# What Dropflow 0.1.0 generated, and so all that a project or a backup is sure to have.
SECRETS = {
    name: f"secret-{name.lower()}"
    for name in (
        *("ADMIN_PASSWORD", "POSTGRES_PASSWORD", "AIRFLOW_DB_PASSWORD", "WAREHOUSE_PASSWORD"),
        *("READER_PASSWORD", "REDIS_PASSWORD", "JWT_SECRET", "API_SECRET_KEY", "FERNET_KEY"),
    )
}
CLUSTER = {"KUBE_CONTEXT": "ours", "STORE": "s3://bucket", "PRIVATE_ADDRESS": "10.0.0.5"}


def told(place="containers", **changes):
    return environment(place, dotenv_values(CHECKOUT / ".env") | SECRETS | changes, cores=2)


def test_by_default_there_is_only_redis_and_the_disk():
    found = told()
    assert found["AIRFLOW__CORE__EXECUTOR"] == "CeleryExecutor"
    assert found["AIRFLOW__CELERY__BROKER_URL"].startswith("redis://")
    assert found["DROPFLOW_STORE"] == ""
    assert not [name for name in found if "REMOTE_LOG" in name or "KUBERNETES" in name]


def test_an_older_env_file_gets_the_shipped_limit_on_feed_runs():
    older = dotenv_values(CHECKOUT / ".env")
    shipped = int(older.pop("KEEP_FEED_RUNS"))
    assert environment("containers", older | SECRETS, cores=2)["KEEP_FEED_RUNS"] == shipped
    assert told(KEEP_FEED_RUNS="0")["KEEP_FEED_RUNS"] == 0


@pytest.mark.parametrize("store", ["s3://bucket", "s3://bucket/", "s3://my.bucket/a/b_1/"])
def test_a_store_takes_the_logs_too(store):
    found = told(STORE=store)
    assert found["DROPFLOW_STORE"] == store.rstrip("/")
    assert found["AIRFLOW__LOGGING__REMOTE_BASE_LOG_FOLDER"] == f"{store.rstrip('/')}/logs"


def test_keys_written_in_the_store_are_not_shown():
    with pytest.raises(DropflowError, match="connection 'store'") as refusal:
        told(STORE="s3://name:hunter2@bucket")
    assert "hunter2" not in str(refusal.value)


def test_rabbitmq_gets_passwords_of_its_own_from_the_secrets_of_any_project():
    def passwords(**changes):
        found = told(BROKER="rabbitmq", **changes)
        return {found["RABBITMQ_PASSWORD"], found["CELERY_DB_PASSWORD"]}

    assert len(passwords()) == 2
    assert passwords() == passwords(RABBITMQ_PASSWORD="of another server")
    assert passwords().isdisjoint(passwords(API_SECRET_KEY="another project's"))


@pytest.mark.parametrize(("changes", "name"), [({"BROKER": "rabbitmq"}, "BROKER"), (CLUSTER, "KUBE_CONTEXT")])
def test_make_local_refuses_by_name_what_it_cannot_run(changes, name):
    with pytest.raises(DropflowError, match=name):
        told("local", **changes)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KUBE_CONTEXT", ""),
        ("STORE", ""),
        ("PRIVATE_ADDRESS", ""),
        ("KUBE_NAMESPACE", "Not_a_name"),
        ("POD_IMAGE", "registry.example/tasks:latest"),
        ("DOCKER_SOCKET", "/var/run/docker.sock"),
    ],
)
def test_what_pods_cannot_work_with_is_named(name, value):
    with pytest.raises(DropflowError, match=f"^{name} "):
        told(**CLUSTER | {"EXECUTOR": "KubernetesExecutor", name: value})


def test_a_cluster_is_a_second_executor_unless_it_is_the_first():
    assert told(**CLUSTER)["AIRFLOW__CORE__EXECUTOR"] == "CeleryExecutor,KubernetesExecutor"
    assert told(**CLUSTER, EXECUTOR="KubernetesExecutor")["AIRFLOW__CORE__EXECUTOR"] == "KubernetesExecutor"


def test_a_pod_gets_the_committed_variables_and_its_templates_own_but_no_secret(tmp_path, monkeypatch):
    own = {"PRICE": "$(not filled in)", "REGION": "south", "PARTNER_PASSWORD": "secret-of-ours"}
    found = told(**CLUSTER, **own, COMMITTED_NAMES="PRICE\nREGION", OPERATOR_KUBECONFIG="secret-login")
    template = yaml.safe_load((CHECKOUT / "config/cluster/pod-template.yaml").read_text())
    template["spec"]["containers"][0]["env"] = [{"name": "REGION", "value": "north"}]
    (tmp_path / "config" / "cluster").mkdir(parents=True)
    (tmp_path / "config" / "cluster" / "pod-template.yaml").write_text(yaml.safe_dump(template))
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("DROPFLOW_POD_ENVIRONMENT", found["DROPFLOW_POD_ENVIRONMENT"])
    monkeypatch.setenv("AIRFLOW__KUBERNETES_EXECUTOR__POD_TEMPLATE_FILE", str(tmp_path / "pod.yaml"))

    write_pod_template()

    written = (tmp_path / "pod.yaml").read_text()
    variables = {
        each["name"]: each["value"] for each in yaml.safe_load(written)["spec"]["containers"][0]["env"]
    }
    assert (variables["PRICE"], variables["REGION"]) == ("$$(not filled in)", "north")
    assert variables["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"] == "http://10.0.0.5:8080/execution/"
    assert variables["DROPFLOW_STORE"] == "s3://bucket"
    assert "secret-" not in written
