"""The checks of .env and of config/declarations.yaml, and the sizes that follow."""

import pytest
from dotenv import dotenv_values

from dropflow.errors import DropflowError
from dropflow.stack.declarations import read_declarations
from dropflow.stack.settings import Sizes, StackSettings
from tests.support.stack import CHECKOUT

PODS = {
    "EXECUTOR": "KubernetesExecutor",
    "KUBE_CONTEXT": "a",
    "STORE": "s3://abc",
    "PRIVATE_ADDRESS": "10.0.0.5",
}


def read(**changes):
    return StackSettings.read(dotenv_values(CHECKOUT / ".env") | changes)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PRIVATE_ADDRESS", "172.32.0.1"),
        ("PRIVATE_ADDRESS", "0.0.0.0"),
        ("PRIVATE_ADDRESS", "10.0.0.256"),
        ("KEEP_HISTORY_DAYS", "-1"),
        ("KEEP_FEED_RUNS", "all"),
        ("PRUNE_EVERY_SECONDS", "0"),
        ("WORKERS", "two"),
        ("WORKER_SLOTS", "0"),
        ("PORT", "65536"),
        ("PORT", "5433"),
        ("EXECUTOR", "SequentialExecutor"),
        ("BROKER", "kafka"),
        ("STORE", "/srv/store"),
        ("STORE", "s3://"),
        ("STORE", "s3://Bucket"),
        ("STORE", "s3://bucket//prefix"),
        ("STORE", "s3://bucket/a/../b"),
        ("STORE", "s3://bucket/a?b"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(DropflowError, match=f"^{name} "):
        read(**{name: value})


@pytest.mark.parametrize("address", ["10.1.2.3", "172.31.0.1", "100.64.0.1"])
def test_a_private_address_needs_celery(address):
    assert str(read(PRIVATE_ADDRESS=address).private_address) == address
    with pytest.raises(DropflowError, match="CeleryExecutor"):
        read(PRIVATE_ADDRESS=address, EXECUTOR="LocalExecutor")


@pytest.mark.parametrize(
    ("cores", "changes", "sizes"),
    [
        (1, {}, Sizes(4, 32, 10, 554, 2)),
        (64, {"WORKERS": "2", "REMOTE_SLOTS": "8"}, Sizes(16, 80, 84, 676, 20)),
        (2, {"FEED_SLOTS": "0", "PARALLELISM": "6"}, Sizes(4, 6, 0, 518, 2)),
        (2, {"EXECUTOR": "LocalExecutor"}, Sizes(4, 4, 5, 5, 2)),
        (2, {"EXECUTOR": "LocalExecutor", "PARALLELISM": "1"}, Sizes(4, 1, 0, 1, 1)),
        (2, PODS, Sizes(4, 16, 16, 544, 8)),
    ],
)
def test_sizes(cores, changes, sizes):
    assert read(**changes).sizes(cores) == sizes


@pytest.fixture
def declare(tmp_path, monkeypatch):
    def declare(text, **private):
        (tmp_path / "config").mkdir()
        (tmp_path / "config" / "declarations.yaml").write_text(text)
        monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
        return read_declarations(private)

    return declare


def test_a_secret_is_filled_in_as_text_and_a_date_stays_one(declare):
    declared = declare("variables: {a: '${A}', b: '$${A}', day: 2026-01-02}", A="[x: y")
    assert declared.variables == {"a": "[x: y", "b": "${A}", "day": "2026-01-02"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("connections: {a: {conn_type: http, password: hunter2}}", "is committed"),
        ("connections: {a: {conn_type: http, port: '${A}'}}", "connections.a.port"),
        ("connections: {a: {conn_type: http, pasword: '${A}'}}", "connections.a.pasword"),
        ("connections: {warehouse: {conn_type: http}}", "the stack's own"),
        ("variables: {a: '${B}'}", r"\$\{B\}, and .private.env does not set it"),
        ("pools: {a: 2}", "pools.a"),
        ("pools: [", "not YAML"),
    ],
)
def test_a_wrong_declaration_is_named_without_its_secret(declare, text, advice):
    with pytest.raises(DropflowError, match=advice) as refusal:
        declare(text, A="hunter2")
    assert "hunter2" not in str(refusal.value)
