"""
### A container for each item

`square` is mapped over three commands. Each runs in a container of its own, and the last line it prints is
its result. This DAG exists only while `DOCKER_SOCKET` is set in `.env`, which makes every task root on the
host.
"""

import os

from airflow.sdk import DAG

if image := os.environ.get("DROPFLOW_EXAMPLE_IMAGE"):
    from airflow.providers.docker.operators.docker import DockerOperator

    with DAG(
        "mapped_containers", schedule=None, doc_md=__doc__, tags={"example"}, is_paused_upon_creation=False
    ):
        DockerOperator.partial(
            task_id="square",
            image=image,
            entrypoint=["python", "-c"],
            network_mode="none",
            auto_remove="force",
            # The engine would look for the worker's temporary folder on the host.
            mount_tmp_dir=False,
        ).expand(command=[[f"print({number} ** 2)"] for number in (2, 3, 4)])
