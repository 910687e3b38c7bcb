"""What the scripts put in the pods' image and environment."""

import pytest

from tests.support.stack import Stack


@pytest.fixture
def project(tmp_path):
    return Stack.throwaway(tmp_path / "project", KUBE_CONTEXT="ours")


def shell(project, script, *, check=True):
    return project.run("bash", "-euc", f"set -o pipefail; . scripts/lib/stack.sh; {script}", check=check)


def test_the_tag_follows_the_code_and_nothing_else(project):
    def tag():
        return shell(project, 'AIRFLOW_IMAGE=any; name_pod_image; echo "$POD_TAG"').stdout

    first = tag()
    for name in (
        "dags/.env",
        "dags/.git/config",
        "dags/__pycache__/a.pyc",
        "config/feeds/a.yaml",
        ".private.env",
    ):
        (project.root / name).parent.mkdir(exist_ok=True)
        (project.root / name).write_text("A=secret\n")
    assert tag() == first
    (project.root / "dags" / "query.sql").write_text("select 1")
    assert tag() != first


def test_a_variable_that_a_file_of_secrets_sets_stays_out_of_pods(project):
    project.configure(REGION="north", PARTNER_PASSWORD="to be set", POSTGRES_PASSWORD="of another")
    (project.root / ".private.env").write_text("export PARTNER_PASSWORD='secret'\nTOKEN=secret\n")
    names = shell(project, 'create_secrets; AIRFLOW_IMAGE=any; describe_cluster; echo "$COMMITTED_NAMES"')
    assert {"REGION", "PARTNER_PASSWORD", "POSTGRES_PASSWORD", "TOKEN"} & set(names.stdout.split()) == {
        "REGION"
    }


def test_a_cluster_with_no_login_is_named(project):
    assert "Run: make cluster" in shell(project, "check_cluster_logins", check=False).stderr
