"""Works out the services' environment from the settings and the secrets, for scripts/lib/environment.sh.

It reads NAME=value entries on standard input and writes others, each ending in a zero byte. That keeps
secrets out of the process list. The scripts run it in the image, so that the host needs no Python.
"""

import argparse
import os
import sys
from collections.abc import Mapping

from dropflow.errors import DropflowError
from dropflow.stack.settings import FEED_LANE, StackSettings


def sized(settings: StackSettings, cores: int) -> dict[str, object]:
    sizes = settings.sizes(cores)
    return {
        # The scripts and docker-compose.yaml read these too, and need the defaults filled in.
        "PORT": settings.port,
        "WAREHOUSE_PORT": settings.warehouse_port,
        "REDIS_PORT": settings.redis_port,
        "EXECUTOR": settings.executor,
        "WORKERS": settings.workers,
        "TRIGGERERS": settings.triggerers,
        "FEED_SLOTS": settings.feed_slots,
        "STOP_SECONDS": settings.stop_seconds,
        "KEEP_LOGS_DAYS": settings.keep_logs_days,
        "KEEP_HISTORY_DAYS": settings.keep_history_days,
        "PRUNE_EVERY_SECONDS": settings.prune_every_seconds,
        "AIRFLOW__CORE__EXECUTOR": settings.executor,
        "AIRFLOW__CORE__PARALLELISM": sizes.parallelism,
        "AIRFLOW__CELERY__WORKER_CONCURRENCY": sizes.worker_slots,
        "AIRFLOW__DROPFLOW__FAN_OUT": sizes.fan_out,
        "AIRFLOW__DROPFLOW__FEED_LANE": FEED_LANE if sizes.feed_pool else "",
        "DROPFLOW_DEFAULT_POOL": sizes.default_pool,
        "DROPFLOW_FEED_POOL": sizes.feed_pool,
    }


def for_tasks(secrets: Mapping[str, str], redis: str, webserver: str) -> dict[str, object]:
    broker = f"redis://:{secrets['REDIS_PASSWORD']}@{redis}"
    return {
        # Results go to Redis too, so a worker needs no login to Airflow's database.
        "AIRFLOW__CELERY__BROKER_URL": f"{broker}/0",
        "AIRFLOW__CELERY__RESULT_BACKEND": f"{broker}/1",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{webserver}/execution/",
    }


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


def environment(place: str, given: Mapping[str, str], cores: int) -> dict[str, object]:
    settings = StackSettings.read(given)
    match place:
        case "containers":
            addresses = for_control(given, "postgres:5432") | for_tasks(given, "redis:6379", "webserver:8080")
        case "local":
            addresses = for_control(given, f"127.0.0.1:{settings.warehouse_port}")
            addresses |= for_tasks(given, f"127.0.0.1:{settings.redis_port}", f"127.0.0.1:{settings.port}")
        case _:
            login = f"warehouse:{given['WAREHOUSE_PASSWORD']}"
            addresses = for_tasks(given, given["MAIN_REDIS"], given["MAIN_WEBSERVER"]) | {
                "AIRFLOW_CONN_WAREHOUSE": f"postgres://{login}@{given['MAIN_POSTGRES']}/warehouse",
                "POSTGRES_PASSWORD": "unused",  # Compose wants it even for a service that it does not start
            }
    return sized(settings, cores) | addresses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("place", choices=("containers", "local", "second-host"))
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
