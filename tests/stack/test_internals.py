"""Only dropflow.airflow.internals may use Airflow's private modules and tables."""

import ast
import re

import pytest
from airflow.models import import_all_models
from airflow.models.base import metadata

from dropflow.airflow.internals import gate
from dropflow.airflow.internals.history import prune_history
from dropflow.errors import DropflowError
from tests.support.stack import CHECKOUT

PUBLIC = re.compile(
    r"airflow\.(sdk(?!\.execution_time)|providers|triggers\.base|plugins_manager|dag_processing\.bundles)\b"
)
OUTSIDE = [
    path
    for top in ("plugins", "dags", "docker", "scripts")
    for path in (CHECKOUT / top).rglob("*")
    if path.is_file() and path.suffix in ("", ".py", ".sh", ".sql") and "internals" not in path.parts
]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"airflow(\.\w+){2,}", str(node.value)):
            yield node.value  # for import_module


def test_no_private_module_is_imported_elsewhere():
    used = {(path.name, name) for path in OUTSIDE if path.suffix == ".py" for name in imports_of(path)}
    of_airflow = {(file, name) for file, name in used if name.partition(".")[0] == "airflow"}
    assert of_airflow
    assert {(file, name) for file, name in of_airflow if not PUBLIC.match(name)} == set()


def test_no_table_of_airflows_is_queried_elsewhere():
    import_all_models()
    query = re.compile(rf"(?:FROM|JOIN|UPDATE|INTO|count\(\*\) from)\s+({'|'.join(metadata.tables)})\b")
    assert query.search((CHECKOUT / "plugins/dropflow/airflow/internals/heartbeat.sql").read_text())
    assert {(path.name, table) for path in OUTSIDE for table in query.findall(path.read_text())} == set()


def test_nothing_is_deleted_from_the_tables_of_an_unknown_airflow(monkeypatch):
    assert gate.knows_tables()
    monkeypatch.setattr(gate, "installed_version", lambda: "3.30.0")
    with pytest.raises(DropflowError, match=r"3\.30\.0"):
        prune_history(None, days=1)
