"""The default stack needs no bucket, RabbitMQ or cluster, and pays for none."""

import os
import re

from tests.faults.engine import inspect, running
from tests.support.stack import CHECKOUT, docker


def test_it_has_the_same_containers_as_ever_and_one_compose_file(containers):
    labels = [inspect(each)["Config"]["Labels"] for each in containers.containers(stopped_too=True)]
    services = ["dag-processor", "init", "postgres", "redis", "scheduler", "triggerer", "webserver", "worker"]
    assert sorted(label["com.docker.compose.service"] for label in labels) == services
    files = {os.path.basename(label["com.docker.compose.project.config_files"]) for label in labels}
    assert files == {"docker-compose.yaml"}
    databases = "SELECT datname FROM pg_database WHERE NOT datistemplate ORDER BY 1"
    assert containers.sql(databases) == [("airflow",), ("postgres",), ("warehouse",)]


def test_its_image_has_no_kubernetes_package_and_the_pod_example_is_no_error(containers):
    packages = docker(
        "exec", running(containers, "scheduler"), "sh", "-c", "ls /opt/venv/lib/*/site-packages"
    )
    assert "celery" in packages and "kubernetes" not in packages
    assert containers.metadata("SELECT 1 FROM import_error WHERE filename LIKE 'examples/%'") == []
    assert containers.metadata("SELECT 1 FROM dag WHERE dag_id = 'mapped_pods'") == []


def test_the_kubernetes_lock_only_adds_to_the_stacks():
    stack, kubernetes = (
        set(re.findall(r"(?m)^([\w-]+)==", (CHECKOUT / "requirements" / name).read_text()))
        for name in ("stack.txt", "kubernetes.txt")
    )
    assert "apache-airflow-providers-cncf-kubernetes" in kubernetes
    assert stack.isdisjoint(kubernetes)
