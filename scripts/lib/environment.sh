# The services' environment. dropflow.stack.environment works it out, for containers and for `make local`.

# export_environment COMMAND...: show the command what is exported, and export what it answers
export_environment() {
  local _name _entry
  while IFS= read -r -d '' _entry; do
    [ "$_entry" != whole ] || return 0
    export "${_entry?}"
  done < <(for _name in $(compgen -e); do printf '%s=%s\0' "$_name" "${!_name}"; done | "$@" && printf 'whole\0')
  exit 1
}

# use_containers [--check-declarations]: export all that docker-compose.yaml refers to
use_containers() {
  local place=containers
  if is_second_host; then
    place=second-host
    load_secrets "$JOIN_FILE"
  else
    load_secrets
  fi
  find_helper_image
  create_private_file
  if has_cluster && ! is_second_host; then describe_cluster; fi
  export_environment in_image --network none --volume "$ROOT/config:/opt/airflow/config:ro" "$HELPER_IMAGE" \
    python -m dropflow.stack.environment "$place" "$(docker info --format '{{.NCPU}}')" "$@"
  choose_overrides
  CODE_DIGEST=$({
    find config plugins -type f \( -name '*.py' -o -name '*.cfg' \) -exec cksum {} + | sort
    if has_cluster; then cat config/cluster/pod-template.yaml "$SCHEDULER_LOGIN" 2>/dev/null || true; fi
  } | digest)
  POSTGRES_VOLUME=$(postgres_volume)
  export CODE_DIGEST POSTGRES_VOLUME
}

OWN_COMPOSE_FILES=${COMPOSE_FILE:-}
if [ -z "$OWN_COMPOSE_FILES" ] && [ -f docker-compose.override.yaml ]; then
  OWN_COMPOSE_FILES=docker-compose.yaml:docker-compose.override.yaml
fi

# Add the Compose files that the settings ask for, after the user's own.
choose_overrides() {
  local added=
  if is_second_host; then
    added=:docker/second-host.yaml
    if shares_folders; then added+=:docker/second-host-mount.yaml; else added+=:docker/second-host-bucket.yaml; fi
  else
    if [ -n "${PRIVATE_ADDRESS:-}" ]; then added=:docker/private-network.yaml; fi
    if uses_rabbitmq; then added+=:docker/rabbitmq.yaml${PRIVATE_ADDRESS:+:docker/rabbitmq-private-network.yaml}; fi
    if has_cluster; then added+=:docker/cluster.yaml; fi
  fi
  if shares_folders; then export AIRFLOW__LOGGING__BASE_LOG_FOLDER=$SHARED_LOGS; fi
  if [ -n "${DOCKER_SOCKET:-}" ]; then
    export DROPFLOW_EXAMPLE_IMAGE=$AIRFLOW_IMAGE
    if [ "$EXECUTOR" = LocalExecutor ]; then added+=:docker/socket-scheduler.yaml; else added+=:docker/socket-worker.yaml; fi
  fi
  [ -n "$added${COMPOSE_FILE:-}" ] || return 0
  export COMPOSE_FILE=${OWN_COMPOSE_FILES:-docker-compose.yaml}$added
}

# Run Python and Airflow from the project's virtual environment.
use_venv() {
  local venv
  venv=$(scripts/venv stack ${KUBE_CONTEXT:+kubernetes}) || exit
  export AIRFLOW_HOME=$ROOT AIRFLOW_CONFIG=$ROOT/config/airflow.cfg PYTHONPATH=$ROOT/plugins PATH=$venv/bin:$PATH
}

# install_own_packages [pip options]: after use_venv
install_own_packages() {
  ! has_own_packages || pip install --quiet --requirement requirements.txt "apache-airflow==$AIRFLOW_VERSION" "$@" >&2
}

# The environment of `make local`, whose state is under .local/.
use_local_processes() {
  load_secrets
  use_venv
  export_environment python -m dropflow.stack.environment local "$(getconf _NPROCESSORS_ONLN)"
  export DROPFLOW_DATA=$ROOT/data DROPFLOW_PROJECT=$ROOT DROPFLOW_BACKUPS=$ROOT/backups
  export AIRFLOW__LOGGING__BASE_LOG_FOLDER=$ROOT/.local/logs
  export AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY=$ROOT/.local/logs/dag_processor
  export AIRFLOW__API__HOST=127.0.0.1 AIRFLOW__API__PORT=$PORT
  # Debian keeps Postgres's server programs off the PATH.
  PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
}

local_is_running() { kill -0 "$(cat .local/pid 2>/dev/null)" 2>/dev/null; }
