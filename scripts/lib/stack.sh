# Sourced by every script that works on the stack.
. "$(dirname "${BASH_SOURCE[0]}")/settings.sh"
. scripts/lib/instance.sh
. scripts/lib/environment.sh
. scripts/lib/images.sh
. scripts/lib/hosts.sh
load_instance

# No service runs as root, even when root starts the stack.
if [ "$(id -u)" = 0 ]; then SERVICE_USER=50000:50000; else SERVICE_USER=$(id -u):$(id -g); fi

# Export all that docker-compose.yaml refers to.
use_containers() {
  if is_second_host; then
    connect_to_main_host
  else
    load_secrets
    connect_services postgres:5432 redis:6379 webserver:8080
  fi
  name_images
  size_stack "$(docker info --format '{{.NCPU}}')"
  choose_overrides
  CODE_DIGEST=$(find config plugins -type f \( -name '*.py' -o -name '*.cfg' \) -exec cksum {} + | sort | digest)
  export SERVICE_USER CODE_DIGEST
}

# Add the Compose files that the settings ask for, after the user's own.
choose_overrides() {
  local added=
  if is_second_host; then
    added=:docker/second-host.yaml
  elif [ -n "${PRIVATE_ADDRESS:-}" ]; then
    added=:docker/private-network.yaml
  fi
  if [ -n "$added" ]; then export AIRFLOW__LOGGING__BASE_LOG_FOLDER=$SHARED_LOGS; fi
  if [ -n "${DOCKER_SOCKET:-}" ]; then
    export DROPFLOW_EXAMPLE_IMAGE=$AIRFLOW_IMAGE
    if [ "$EXECUTOR" = LocalExecutor ]; then added+=:docker/socket-scheduler.yaml; else added+=:docker/socket-worker.yaml; fi
  fi
  [ -n "$added" ] || return 0
  if [ -z "${COMPOSE_FILE:-}" ]; then
    COMPOSE_FILE=docker-compose.yaml
    if [ -f docker-compose.override.yaml ]; then COMPOSE_FILE+=:docker-compose.override.yaml; fi
  fi
  export COMPOSE_FILE=$COMPOSE_FILE$added
}

# COMPOSE picks one of the two programs on a host that has both.
compose() {
  if [ -z "${COMPOSE:-}" ]; then
    if docker compose version >/dev/null 2>&1; then COMPOSE="docker compose"; else COMPOSE=docker-compose; fi
  fi
  COMPOSE_HTTP_TIMEOUT=$((STOP_SECONDS + 120)) $COMPOSE --project-name "$PROJECT" "$@"
}

# containers [SERVICE [docker ps options]]: the ids of this project's running containers
containers() {
  docker ps --quiet --filter "label=com.docker.compose.project=$PROJECT" \
    ${1:+--filter "label=com.docker.compose.service=$1"} "${@:2}"
}

# in_image [docker run options] IMAGE COMMAND...: run a command in a new container, as a service would be
in_image() {
  docker run --rm --interactive --log-driver none --user "$SERVICE_USER" \
    --cap-drop ALL --cap-add CHOWN --cap-add DAC_OVERRIDE --cap-add LEASE \
    --volume "$ROOT/plugins:/opt/airflow/plugins:ro" "$@"
}

# maintain COMMAND...: run a command that sees what no service does: the project's folder and backups/
maintain() {
  local name options=()
  mkdir -p backups
  for name in "${!AIRFLOW__@}" DROPFLOW_WAREHOUSE DROPFLOW_POSTGRES_ADMIN ADMIN_PASSWORD READER_PASSWORD; do
    options+=(--env "$name")
  done
  if [ -n "$(containers postgres)" ]; then options+=(--network "${PROJECT}_default"); fi
  in_image "${options[@]}" --env DROPFLOW_PROJECT=/project --env DROPFLOW_BACKUPS=/backups \
    --volume "$ROOT:/project" --volume "$ROOT/backups:/backups" --volume "$ROOT/data:/data" \
    --volume "$ROOT/config:/opt/airflow/config:ro" "$AIRFLOW_IMAGE" "$@"
}

stack_is_running() { local_is_running || [ -n "$(containers webserver 2>/dev/null)" ]; }

# run_in SERVICE COMMAND...: run a command beside a running service, in its container or under `make local`
run_in() {
  local service=$1 container options=-i
  shift
  if local_is_running; then (use_local_processes && "$@"); return; fi
  container=$(containers "$service" | head -n 1)
  [ -n "$container" ] || die "The $service service is not running. Run: make up"
  if [ -t 0 ] && [ -t 1 ]; then options=-it; fi
  docker exec $options "$container" /opt/dropflow/entrypoint "$@"
}
