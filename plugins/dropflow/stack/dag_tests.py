"""`make test-dags`: runs pytest with an Airflow database and a data folder of its own."""

import os
import secrets
import sys
from base64 import urlsafe_b64encode
from collections import defaultdict
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from dropflow.errors import DropflowError
from dropflow.stack.declarations import read_declarations

_CHECKS = "dropflow.stack.dag_checks"


def main(tests: Path, arguments: list[str]) -> int:
    with TemporaryDirectory(prefix="dropflow-dag-tests-") as scratch:
        _prepare_airflow(Path(scratch))
        # As in Airflow, a test can import the modules in dags/.
        sys.path.append(str(Path(os.environ["AIRFLOW_HOME"], "dags")))
        # Named files or tests take the place of all.
        is_narrowed = any(Path(word.partition("::")[0]).exists() for word in arguments if word)
        paths = [str(Path(__file__).with_name("dag_checks.py")), *([str(tests)] if tests.is_dir() else [])]
        options = (
            "-p",
            _CHECKS,
            "-p",
            "no:cacheprovider",
            "-c",
            os.devnull,
            "--rootdir=.",
            f"--confcutdir={tests}",
        )
        return int(
            pytest.main(
                [*options, "-W", "ignore:GitWildMatchPattern", *([] if is_narrowed else paths), *arguments]
            )
        )


def _prepare_airflow(scratch: Path) -> None:
    data = scratch / "data"
    for folder in ("feeds/report", "incoming"):
        (data / folder).mkdir(parents=True)
    os.environ.pop("DROPFLOW_WAREHOUSE", None)
    # A DAG does not import if one of its tasks asks for an executor that is not listed.
    executors = ["LocalExecutor", *(["KubernetesExecutor"] if os.environ.get("KUBE_CONTEXT") else [])]
    os.environ |= {
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{scratch}/airflow.db",
        "AIRFLOW__CORE__EXECUTOR": ",".join(executors),
        "AIRFLOW__CORE__FERNET_KEY": urlsafe_b64encode(os.urandom(32)).decode(),
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "AIRFLOW__LOGGING__BASE_LOG_FOLDER": str(scratch / "logs"),
        "AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY": str(scratch / "logs"),
        "AIRFLOW__LOGGING__REMOTE_LOGGING": "False",
        "DROPFLOW_DATA": str(data),
    }
    # A clone has no .private.env, and its tests must still run.
    declarations = read_declarations(defaultdict(str, os.environ))

    def fill() -> None:
        os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "ERROR"
        from dropflow.airflow.internals import metadata

        metadata.migrate_airflow()
        metadata.store_files_connection(data)
        declarations.apply()

    # In another process, so that pytest starts before Airflow is imported, as it does anywhere else.
    filling = get_context("fork").Process(target=fill)
    filling.start()
    filling.join()
    if filling.exitcode:
        raise DropflowError("The tests' database could not be made. The cause is above.")


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
    except DropflowError as problem:
        sys.exit(f"Error: {problem}")
