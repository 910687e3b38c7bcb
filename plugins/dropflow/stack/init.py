"""The one-shot `init` service. When nothing has changed it ends in a moment, without importing Airflow."""

import os
import sys
from urllib.parse import urlsplit

from dropflow.airflow.internals import database
from dropflow.errors import DropflowError
from dropflow.feeds import data_dir
from dropflow.ledger import migrate
from dropflow.postgres import connect
from dropflow.settings import MAIN_CONNECTION
from dropflow.stack.backup.taking import back_up_this_stack
from dropflow.stack.databases import connect_when_up, create_databases, passwords_from_environment
from dropflow.stack.declarations import read_declarations
from dropflow.stack.settings import FEED_LANE
from dropflow.stack.stamp import Stamp
from dropflow.stack.store_note import check_and_note
from dropflow.store import bucket_of_store

# Tells scripts/up to stop the services, and to run this again where it can reach the project's folder.
_EXIT_BACKUP_NEEDED = 3


def main() -> None:
    admin_dsn, warehouse_dsn = os.environ["DROPFLOW_POSTGRES_ADMIN"], os.environ["DROPFLOW_WAREHOUSE"]
    passwords = passwords_from_environment()
    declarations = read_declarations(os.environ)
    check_and_note(data_dir(), bucket_of_store())
    with connect_when_up(admin_dsn) as admin:
        admin.execute("SELECT pg_advisory_lock(hashtext('dropflow init'))")
        stored, installed = Stamp.stored(admin), Stamp.installed(warehouse_dsn, *passwords.values())
        if stored and not stored.has_versions_of(installed):
            _prepare_for_upgrade(stored)
        create_databases(admin, admin_dsn, passwords)
        if stored != installed:
            _prepare_airflow(warehouse_dsn)
            installed.store(admin)
        with database.connect_to_airflow() as airflow:
            database.rename_stored_triggers(airflow)
            for pool, setting in ((database.DEFAULT_POOL, "DEFAULT"), (FEED_LANE, "FEED")):
                if slots := int(os.environ.get(f"DROPFLOW_{setting}_POOL", 0)):
                    database.size_pool(airflow, pool, slots)
        declarations.apply()
    with connect(warehouse_dsn) as warehouse:
        migrate(warehouse)


def _prepare_airflow(warehouse_dsn: str) -> None:
    from dropflow.airflow.internals import metadata

    metadata.migrate_airflow()
    metadata.create_admin(os.environ["ADMIN_PASSWORD"])
    metadata.store_files_connection(data_dir())
    warehouse = urlsplit(warehouse_dsn)
    address = {"conn_type": "postgres", "host": warehouse.hostname, "port": warehouse.port}
    login = {"schema": "warehouse", "login": warehouse.username, "password": warehouse.password}
    metadata.store_connection(MAIN_CONNECTION, address | login)


def _prepare_for_upgrade(stored: Stamp) -> None:
    stored.refuse_if_newer_than_installed(
        otherwise="go back to the backup from before the upgrade: make restore FROM=backups/..."
    )
    if "DROPFLOW_PROJECT" not in os.environ:
        print("Airflow's version has changed. `make up` backs up, then migrates.", file=sys.stderr)
        sys.exit(_EXIT_BACKUP_NEEDED)
    print(f"Backed up Airflow {stored.airflow} to {back_up_this_stack()}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except DropflowError as problem:
        sys.exit(str(problem))
