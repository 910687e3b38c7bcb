"""
### A pod for each item

`square` is mapped over three commands, and each runs in a pod of its own. It has no `deferrable` argument,
and is deferred while its pod runs. This DAG exists only while `KUBE_CONTEXT` in `.env` names a cluster.

**Trigger** the DAG. The logs of the three tasks show 4, 9 and 16.
"""

from airflow.sdk import DAG, conf

if "KubernetesExecutor" in conf.get_mandatory_value("core", "executor"):
    from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator

    with DAG("mapped_pods", schedule=None, doc_md=__doc__, tags={"example"}, is_paused_upon_creation=False):
        KubernetesPodOperator.partial(
            task_id="square",
            # Any image will do. This is the one that `make up` built for the tasks.
            image="{{ var.value.pod_image }}",
            cmds=["python", "-c"],
            # The namespace admits no pod without these.
            container_security_context={
                "runAsNonRoot": True,
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            # By default a pod has two minutes to find a node and pull its image.
            startup_timeout_seconds=3600,
        ).expand(arguments=[[f"print('The square is', {number} ** 2)"] for number in (2, 3, 4)])
