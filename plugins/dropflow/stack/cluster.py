"""The scheduler's side of the cluster: the template of the tasks' pods, and the pods that there are."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dropflow.errors import DropflowError

_TEMPLATE = "config/cluster/pod-template.yaml"
_ANSWER_SECONDS = 5
# With any other reason to wait, a pod needs someone's help.
_STARTING = ("ContainerCreating", "PodInitializing")


class Pod(NamedTuple):
    """A task's pod that has not ended.

    :param task: its DAG, task, run, map index and try.
    :param obstacle: why it cannot start, if something is in its way.
    """

    name: str
    task: tuple[str, str, str, int, int]
    obstacle: str | None


def is_named() -> bool:
    return "KubernetesExecutor" in os.environ["AIRFLOW__CORE__EXECUTOR"]


def write_pod_template() -> None:
    """The project's template with the stack's variables added. One that it sets itself stays."""
    pod = yaml.safe_load(Path(os.environ["AIRFLOW_HOME"], _TEMPLATE).read_text())
    container = pod["spec"]["containers"][0]
    # Kubernetes would fill in a $(NAME).
    ours = json.loads(os.environ["DROPFLOW_POD_ENVIRONMENT"].replace("$", "$$"))
    variables = {name: {"name": name, "value": value} for name, value in ours.items()}
    variables |= {own["name"]: own for own in container.get("env") or ()}
    container["env"] = list(variables.values())
    Path(_setting("POD_TEMPLATE_FILE")).write_text(yaml.safe_dump(pod))


def pods() -> list[Pod]:
    from kubernetes import client, config
    from urllib3.exceptions import HTTPError

    configuration = client.Configuration()
    configuration.retries = 0
    config.load_kube_config(_setting("CONFIG_FILE"), client_configuration=configuration, persist_config=False)
    try:
        with client.ApiClient(configuration) as api:
            answer = client.CoreV1Api(api).list_namespaced_pod(
                _setting("NAMESPACE"),
                label_selector="kubernetes_executor=True",
                field_selector="status.phase!=Succeeded,status.phase!=Failed",
                _request_timeout=_ANSWER_SECONDS,
                _preload_content=False,  # building its models would cost far more than the request
            )
            return [_pod(item) for item in json.loads(answer.data)["items"]]
    except client.ApiException as error:
        raise DropflowError(
            f"The cluster refuses to list its pods: {error.reason}. Run `make cluster` again."
        ) from None
    except HTTPError as error:
        cause = getattr(error, "reason", error)
        raise DropflowError(f"The cluster at {configuration.host} does not answer: {cause}") from None


def problems() -> list[str]:
    try:
        return [f"The pod {pod.name} has not started. {pod.obstacle}" for pod in pods() if pod.obstacle]
    except DropflowError as error:
        return [str(error)]


def _pod(item: dict[str, Any]) -> Pod:
    notes = item["metadata"]["annotations"]
    numbers = int(notes.get("map_index", -1)), int(notes["try_number"])
    task = (notes["dag_id"], notes["task_id"], notes["run_id"], *numbers)
    return Pod(item["metadata"]["name"], task, next(_obstacles(item["status"]), None))


def _obstacles(status: dict[str, Any]) -> Iterator[str]:
    unscheduled = (each for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable")
    waiting = (each["state"].get("waiting") for each in status.get("containerStatuses", ()))
    for state in (*unscheduled, *filter(None, waiting)):
        if state.get("reason") not in _STARTING:
            yield f"{state.get('reason')}: {state.get('message', '')}"


def _setting(name: str) -> str:
    return os.environ[f"AIRFLOW__KUBERNETES_EXECUTOR__{name}"]
