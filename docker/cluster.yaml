# Added when KUBE_CONTEXT names a cluster. The scheduler makes the pods, and the webserver reads their logs.
x-login: &login ["./.local/cluster/scheduler.json:/opt/airflow/cluster.json:ro"]

x-cluster: &cluster
  AIRFLOW__KUBERNETES_EXECUTOR__IN_CLUSTER: "False"
  AIRFLOW__KUBERNETES_EXECUTOR__CONFIG_FILE: /opt/airflow/cluster.json
  AIRFLOW__KUBERNETES_EXECUTOR__NAMESPACE: ${KUBE_NAMESPACE}

services:
  scheduler:
    volumes: *login
    labels:
      dropflow.pod-image: ${POD_REPOSITORY}:${POD_TAG}
    environment:
      <<: *cluster
      AIRFLOW__KUBERNETES_EXECUTOR__WORKER_CONTAINER_REPOSITORY: ${POD_REPOSITORY}
      AIRFLOW__KUBERNETES_EXECUTOR__WORKER_CONTAINER_TAG: ${POD_TAG}
      # dropflow.stack.cluster writes it, from config/cluster/pod-template.yaml and the variables below.
      AIRFLOW__KUBERNETES_EXECUTOR__POD_TEMPLATE_FILE: /tmp/pod-template.yaml
      DROPFLOW_POD_ENVIRONMENT:

  webserver:
    volumes: *login
    environment:
      <<: *cluster
      # Tasks get these two through the Execution API.
      AIRFLOW_CONN_KUBERNETES_DEFAULT:
      AIRFLOW_VAR_POD_IMAGE: ${POD_REPOSITORY}:${POD_TAG}
