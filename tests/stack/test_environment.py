"""What the services are told, in each set-up."""

import pytest
from dotenv import dotenv_values

from dropflow.errors import DropflowError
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


def told(place="containers", **changes):
    return environment(place, dotenv_values(CHECKOUT / ".env") | SECRETS | changes, cores=2)


def test_by_default_there_is_only_redis_and_the_disk():
    found = told()
    assert found["AIRFLOW__CORE__EXECUTOR"] == "CeleryExecutor"
    assert found["AIRFLOW__CELERY__BROKER_URL"].startswith("redis://")
    assert found["DROPFLOW_STORE"] == ""
    assert not [name for name in found if "REMOTE_LOG" in name or "KUBERNETES" in name]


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


def test_make_local_refuses_rabbitmq_by_name():
    with pytest.raises(DropflowError, match="BROKER=rabbitmq"):
        told("local", BROKER="rabbitmq")
