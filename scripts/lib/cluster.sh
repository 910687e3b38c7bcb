# Tasks as pods: the logins to the cluster, and the image that holds the project's code.

# `make cluster` writes these. The second is for KubernetesPodOperator, so every task can read it.
SCHEDULER_LOGIN=.local/cluster/scheduler.json
OPERATOR_LOGIN=.local/cluster/operator.json

# Each login notes what it was made for.
cluster_label() { printf '%s/%s' "$KUBE_CONTEXT" "${KUBE_NAMESPACE:-dropflow}" | digest; }

check_cluster_logins() {
  has_cluster || return 0
  [ "$(grep -ls "$(cluster_label)" "$SCHEDULER_LOGIN" "$OPERATOR_LOGIN" | wc -l)" -eq 2 ] ||
    die "The stack has no login for the cluster and namespace that .env names. Run: make cluster"
}

names_in() { sed -nE 's/^[[:space:]]*(export[[:space:]]+)?([A-Za-z_][A-Za-z0-9_]*)[[:space:]]*[=:].*/\2/p' "$@"; }

# Export what dropflow.stack.environment and docker/cluster.yaml need.
describe_cluster() {
  # A pod gets the variables of .env, but none whose value comes from a file of secrets.
  COMMITTED_NAMES=$(names_in .env | grep -vxF "$(names_in "$SECRETS_FILE" "$PRIVATE_FILE")")
  OPERATOR_KUBECONFIG=$(cat "$OPERATOR_LOGIN" 2>/dev/null || true)
  export COMMITTED_NAMES OPERATOR_KUBECONFIG
  name_pod_image
}

# with_pod_files [find's action]: hidden files may be secrets, and of config/ a task reads only the top.
with_pod_files() {
  find -L dags plugins \( -name __pycache__ -o -name '.*' ! -name .airflowignore \) -prune -o -type f "$@"
  find -L config -maxdepth 1 \( -name airflow.cfg -o -name '*.py' \) "$@"
}

# After name_images.
name_pod_image() {
  POD_REPOSITORY=${POD_IMAGE:-dropflow/tasks}
  POD_TAG=$AIRFLOW_VERSION-$({ echo "$AIRFLOW_IMAGE"; cat docker/pod.Dockerfile; with_pod_files -exec cksum {} + | LC_ALL=C sort; } | digest)
  export POD_REPOSITORY POD_TAG
}

# After prepare_airflow_image.
prepare_pod_image() {
  local context=.local/pod-image
  name_pod_image
  have_image "$POD_REPOSITORY:$POD_TAG" && return
  rm -rf "$context"
  mkdir -p "$context"
  with_pod_files -print0 | tar -c -h -f - --null -T - | tar -x -f - -C "$context"
  build_image "$POD_REPOSITORY:$POD_TAG" --build-arg AIRFLOW_IMAGE --file docker/pod.Dockerfile "$context"
}

push_pod_image() {
  [ -n "${POD_IMAGE:-}" ] || die "Name where to push it: POD_IMAGE in .env, such as registry.example/team/tasks."
  with_progress "Pushing $POD_REPOSITORY:$POD_TAG" docker push "$POD_REPOSITORY:$POD_TAG"
}

# With no POD_IMAGE there is no registry, and the user loads the image into the cluster.
publish_pod_image() {
  prepare_pod_image
  if [ -n "${POD_IMAGE:-}" ]; then
    push_pod_image
  else
    say "POD_IMAGE is empty, so load $POD_REPOSITORY:$POD_TAG into the cluster yourself."
  fi
}

pod_image_is_old() {
  has_cluster || return 1
  name_images
  name_pod_image
  [ "$(containers scheduler)" != "$(containers scheduler --filter "label=dropflow.pod-image=$POD_REPOSITORY:$POD_TAG")" ]
}
