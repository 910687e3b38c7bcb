"""The parts of scripts/upgrade-test that run in the images. Both work on the spare Postgres.

`before`, in the present image, loads a dump from standard input and notes what is broken already.
`after`, in the new image, migrates and reports what else is broken now.
"""

import json
import os
import pkgutil
import shutil
import sys
import time
from pathlib import Path
from tempfile import NamedTemporaryFile

from dropflow.airflow.internals import gate
from dropflow.airflow.internals.database import connect_to_airflow, waiting_triggers
from dropflow.errors import DropflowError
from dropflow.stack.backup import dumps
from dropflow.stack.databases import connect_when_up, create_databases, passwords_from_environment
from dropflow.stack.stamp import Stamp


def before(notes: Path) -> None:
    admin_dsn = os.environ["DROPFLOW_POSTGRES_ADMIN"]
    with connect_when_up(admin_dsn) as admin, NamedTemporaryFile(dir=notes.parent) as dump:
        create_databases(admin, admin_dsn, passwords_from_environment())
        shutil.copyfileobj(sys.stdin.buffer, dump)
        dump.flush()
        dumps.load_into(admin_dsn, "airflow", Path(dump.name))
        Stamp.installed().store(admin)
    notes.write_text(json.dumps(list(_broken())))


def after(notes: Path) -> None:
    with connect_when_up(os.environ["DROPFLOW_POSTGRES_ADMIN"]) as admin:
        if stamp := Stamp.stored(admin):
            stamp.refuse_if_newer_than_installed(otherwise="rehearse a later version.")

    from dropflow.airflow.internals.metadata import migrate_airflow

    began = time.monotonic()
    migrate_airflow()
    print(f"The migration to Airflow {gate.installed_version()} passed, in {time.monotonic() - began:.0f} s.")
    if not gate.may_patch():
        print(f"Dropflow's speed-ups are for Airflow {gate.PATCHED_VERSION}, and would be left out.")
    if not gate.knows_tables():
        print("Dropflow does not know its tables: history would not be pruned, and lost tasks found later.")

    known, broken = json.loads(notes.read_text()), _broken()
    for name in sorted(broken.keys() & known):
        print(f"{name} does not import today either.")
    if news := [f"{name} would stop importing: {why}" for name, why in broken.items() if name not in known]:
        raise DropflowError("\n".join(["The upgrade would break these:", *news]))
    print("No DAG file, and no trigger of a waiting task, would stop importing.")


def _broken() -> dict[str, str]:
    """The error of each DAG file, and of each waiting trigger's class, that does not import."""
    from dropflow.airflow.internals.dag_files import import_dags

    _, errors = import_dags(Path(os.environ["DROPFLOW_PROJECT"], "dags"))
    broken = {f"dags/{name}": trace.strip().splitlines()[-1] for name, trace in errors.items()}
    with connect_to_airflow() as airflow:
        for path in waiting_triggers(airflow):
            try:
                pkgutil.resolve_name(path)
            except Exception as error:  # a module can raise anything
                broken[f"The trigger {path}"] = repr(error)
    return broken


if __name__ == "__main__":
    os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "CRITICAL"  # the report says it all
    try:
        {"before": before, "after": after}[sys.argv[1]](
            Path(os.environ["DROPFLOW_PROJECT"], ".local/broken.json")
        )
    except DropflowError as problem:
        sys.exit(str(problem))
