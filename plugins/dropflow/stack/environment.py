"""Works out the services' environment from the settings and the secrets, for scripts/lib/environment.sh.

It reads NAME=value entries on standard input and writes others, each ending in a zero byte. That keeps
secrets out of the process list. The scripts run it in the image, so that the host needs no Python.
"""

import argparse
import hmac
import json
import os
import sys
from collections.abc import Mapping

from dropflow.errors import DropflowError
from dropflow.files.places import STORE_CONNECTION
from dropflow.stack.settings import FEED_LANE, StackSettings

# The secrets that only a stack with RabbitMQ has.
_RABBITMQ_SECRETS = ("RABBITMQ_PASSWORD", "CELERY_DB_PASSWORD")
_POD_CONNECTIONS = "dropflow.airflow.internals.pod_connections.WarehouseFromOutside"


def sized(settings: StackSettings, cores: int) -> dict[str, object]:
    sizes = settings.sizes(cores)
    return {
        # The scripts and docker-compose.yaml read these too, and need the defaults filled in.
        "PORT": settings.port,
        "WAREHOUSE_PORT": settings.warehouse_port,
        "REDIS_PORT": settings.redis_port,
        "RABBITMQ_PORT": settings.rabbitmq_port,
        "EXECUTOR": settings.executor,
        "BROKER": settings.broker,
        "WORKERS": settings.workers,
        "TRIGGERERS": settings.triggerers,
        "FEED_SLOTS": settings.feed_slots,
        "STOP_SECONDS": settings.stop_seconds,
        "KEEP_LOGS_DAYS": settings.keep_logs_days,
        "KEEP_HISTORY_DAYS": settings.keep_history_days,
        "KEEP_FEED_RUNS": settings.keep_feed_runs,
        "PRUNE_EVERY_SECONDS": settings.prune_every_seconds,
        "AIRFLOW__CORE__EXECUTOR": settings.executors,
        "AIRFLOW__CORE__PARALLELISM": sizes.parallelism,
        "AIRFLOW__CELERY__WORKER_CONCURRENCY": sizes.worker_slots,
        "AIRFLOW__DROPFLOW__FAN_OUT": sizes.fan_out,
        "AIRFLOW__DROPFLOW__FEED_LANE": FEED_LANE if sizes.feed_pool else "",
        "DROPFLOW_DEFAULT_POOL": sizes.default_pool,
        "DROPFLOW_FEED_POOL": sizes.feed_pool,
    }


def for_store(store: str | None) -> dict[str, object]:
    if not store:
        return {"DROPFLOW_STORE": ""}
    return {
        "DROPFLOW_STORE": store,
        "AIRFLOW__LOGGING__REMOTE_LOGGING": True,
        "AIRFLOW__LOGGING__REMOTE_BASE_LOG_FOLDER": f"{store}/logs",
        "AIRFLOW__LOGGING__REMOTE_LOG_CONN_ID": STORE_CONNECTION,
    }


def for_tasks(webserver: str) -> dict[str, object]:
    return {"AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{webserver}/execution/"}


def for_redis(secrets: Mapping[str, str], redis: str) -> dict[str, object]:
    broker = f"redis://:{secrets['REDIS_PASSWORD']}@{redis}"
    # Results go to Redis too, so a worker needs no login to Airflow's database.
    return {
        "AIRFLOW__CELERY__BROKER_URL": f"{broker}/0",
        "AIRFLOW__CELERY__RESULT_BACKEND": f"dropflow.stack.redis_results:RedisResults+{broker}/1",
    }


def for_rabbitmq(secrets: Mapping[str, str], rabbitmq: str, postgres: str) -> dict[str, object]:
    results = f"postgresql://celery:{secrets['CELERY_DB_PASSWORD']}@{postgres}/celery"
    return {
        **{name: secrets[name] for name in _RABBITMQ_SECRETS},
        "AIRFLOW__CELERY__BROKER_URL": f"amqp://dropflow:{secrets['RABBITMQ_PASSWORD']}@{rabbitmq}/",
        "AIRFLOW__CELERY__RESULT_BACKEND": f"dropflow.stack.results:PostgresResults+{results}",
        "AIRFLOW__CELERY__CELERY_CONFIG_OPTIONS": "dropflow.stack.rabbitmq.CELERY_CONFIG",
    }


def rabbitmq_secrets(secrets: Mapping[str, str]) -> dict[str, str]:
    """Made from a generated key, so that older projects and their backups have them too."""
    key = secrets["API_SECRET_KEY"].encode()
    return {name: hmac.new(key, name.encode(), "sha256").hexdigest()[:48] for name in _RABBITMQ_SECRETS}


def for_control(secrets: Mapping[str, str], postgres: str) -> dict[str, object]:
    def address(name: str, password: str) -> str:
        return f"{name}:{secrets[password]}@{postgres}/{name}"

    airflow = address("airflow", "AIRFLOW_DB_PASSWORD")
    return {
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg2://{airflow}",
        "DROPFLOW_WAREHOUSE": f"postgresql://{address('warehouse', 'WAREHOUSE_PASSWORD')}",
        "DROPFLOW_POSTGRES_ADMIN": f"postgresql://{address('postgres', 'POSTGRES_PASSWORD')}",
        "AIRFLOW__CORE__FERNET_KEY": secrets["FERNET_KEY"],
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets["JWT_SECRET"],
        "AIRFLOW__API__SECRET_KEY": secrets["API_SECRET_KEY"],
    }


def for_pods(settings: StackSettings, given: Mapping[str, str], cores: int) -> dict[str, str]:
    """Whoever may list a pod can read these, so none is a secret."""
    committed = {name: given[name] for name in given.get("COMMITTED_NAMES", "").split() if name in given}
    warehouse = {"host": str(settings.private_address), "port": settings.warehouse_port}
    ours = {
        **sized(settings, cores),
        **for_store(settings.store),
        **for_tasks(f"{settings.private_address}:{settings.port}"),
        "AIRFLOW__WORKERS__SECRETS_BACKEND": _POD_CONNECTIONS,
        "AIRFLOW__WORKERS__SECRETS_BACKEND_KWARGS": json.dumps(warehouse),
    }
    return committed | {name: str(value) for name, value in ours.items()}


def for_cluster(settings: StackSettings, given: Mapping[str, str], cores: int) -> dict[str, object]:
    operator = {
        "namespace": f"{settings.namespace}-operator",
        "kube_config": given.get("OPERATOR_KUBECONFIG"),
    }
    return {
        "KUBE_NAMESPACE": settings.namespace,
        "DROPFLOW_POD_ENVIRONMENT": json.dumps(for_pods(settings, given, cores), sort_keys=True),
        "AIRFLOW_CONN_KUBERNETES_DEFAULT": json.dumps({"conn_type": "kubernetes", "extra": operator}),
    }


def in_containers(settings: StackSettings, given: Mapping[str, str]) -> dict[str, object]:
    if settings.broker == "rabbitmq" and settings.executor == "CeleryExecutor":
        broker = for_rabbitmq(rabbitmq_secrets(given), "rabbitmq:5672", "postgres:5432")
    else:
        broker = for_redis(given, "redis:6379")
    return for_control(given, "postgres:5432") | for_tasks("webserver:8080") | broker


def as_local_processes(settings: StackSettings, given: Mapping[str, str]) -> dict[str, object]:
    if settings.broker != "redis":
        raise DropflowError(f"`make local` cannot run BROKER={settings.broker}. Use redis, or `make up`.")
    if settings.has_cluster:
        raise DropflowError("`make local` cannot run pods. Empty KUBE_CONTEXT, or use `make up`.")
    return (
        for_control(given, f"127.0.0.1:{settings.warehouse_port}")
        | for_tasks(f"127.0.0.1:{settings.port}")
        | for_redis(given, f"127.0.0.1:{settings.redis_port}")
    )


def on_a_second_host(settings: StackSettings, given: Mapping[str, str]) -> dict[str, object]:
    if settings.broker == "rabbitmq":
        broker = for_rabbitmq(given, given["MAIN_RABBITMQ"], given["MAIN_POSTGRES"])
    else:
        broker = for_redis(given, given["MAIN_REDIS"])
    login = f"warehouse:{given['WAREHOUSE_PASSWORD']}"
    return {
        # Compose wants these even for services that it does not start.
        **{name: given.get(name, "unused") for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD")},
        "AIRFLOW_CONN_WAREHOUSE": f"postgres://{login}@{given['MAIN_POSTGRES']}/warehouse",
        **for_tasks(given["MAIN_WEBSERVER"]),
        **broker,
    }


_PLACES = {"containers": in_containers, "local": as_local_processes, "second-host": on_a_second_host}


def environment(place: str, given: Mapping[str, str], cores: int) -> dict[str, object]:
    settings = StackSettings.read(given)
    found = sized(settings, cores) | for_store(settings.store) | _PLACES[place](settings, given)
    return found | for_cluster(settings, given, cores) if settings.has_cluster else found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("place", choices=_PLACES)
    parser.add_argument("cores", type=int)
    parser.add_argument("--check-declarations", action="store_true")
    arguments = parser.parse_args()
    entries = os.fsdecode(sys.stdin.buffer.read()).split("\0")
    given = {name: value for name, _, value in (entry.partition("=") for entry in entries)}
    try:
        found = environment(arguments.place, given, arguments.cores)
    except KeyError as name:
        raise DropflowError(
            f"The file of generated secrets lacks {name}. Put it back from a backup."
        ) from None
    if arguments.check_declarations:
        from dropflow.stack.declarations import read_declarations

        read_declarations(given)
    sys.stdout.write("".join(f"{name}={value}\0" for name, value in found.items()))


if __name__ == "__main__":
    try:
        main()
    except DropflowError as problem:
        sys.exit(f"Error: {problem}")
