"""Every shipped DAG imports, and keeps to the project's rules."""

import pytest
from airflow.dag_processing.dagbag import DagBag
from airflow.sdk import DAG

from dropflow import DropSensor
from dropflow.errors import FolderError
from tests.support.stack import CHECKOUT

FEEDS = ("sales", "Sales", "{{ 1 + 1 }}", "été 2026", "x" * 255)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for name in (*FEEDS, ".hidden"):
        (data / "feeds" / name).mkdir(parents=True)
    (data / "processing" / "unmounted").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DROPFLOW_DATA", str(data))
        yield DagBag(CHECKOUT / "dags")


def test_every_file_imports(bag):
    assert bag.import_errors == {}


def test_each_feed_has_a_dag_of_its_own_even_when_its_folder_is_gone(bag):
    watched = [dag.get_task("wait").watch.path for dag in bag.dags.values() if "feed" in dag.tags]
    assert sorted(watched) == sorted(f"feeds/{name}" for name in (*FEEDS, "unmounted"))


def test_every_dag_explains_itself_and_needs_no_unpausing(bag):
    assert len(bag.dags) > len(FEEDS)
    for dag in bag.dags.values():
        assert dag.doc_md, dag.dag_id
        assert dag.tags, dag.dag_id
        assert dag.is_paused_upon_creation is False, dag.dag_id


def test_sensors_inherit_the_global_setting(bag):
    assert bag.dags["wait_for_report"].get_task("wait").deferrable
    assert bag.dags["feed_sales"].get_task("wait").deferrable


def test_a_sensor_refuses_a_dag_whose_runs_could_take_each_others_files():
    with pytest.raises(ValueError, match="max_active_runs=1"), DAG("parallel"):
        DropSensor(task_id="wait", folder="incoming/scans")


@pytest.mark.parametrize("folder", ["feeds/sales", "/etc", "../outside", "archive"])
def test_a_sensor_refuses_a_folder_that_is_not_its_to_watch(folder):
    with pytest.raises(FolderError, match="incoming/scans"):
        DropSensor(task_id="wait", folder=folder)
