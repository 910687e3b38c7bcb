# Sourced by every script that works on the stack.
. "$(dirname "${BASH_SOURCE[0]}")/settings.sh"
. scripts/lib/instance.sh
. scripts/lib/environment.sh
. scripts/lib/images.sh
load_instance

# Export all that docker-compose.yaml refers to.
use_containers() {
  load_secrets
  name_images
  size_stack "$(docker info --format '{{.NCPU}}')"
  connect_services postgres:5432 redis:6379 webserver:8080
  # No service runs as root, even when root starts the stack.
  if [ "$(id -u)" = 0 ]; then SERVICE_USER=50000:50000; else SERVICE_USER=$(id -u):$(id -g); fi
  CODE_DIGEST=$(find config plugins -type f \( -name '*.py' -o -name '*.cfg' \) -exec cksum {} + | sort | digest)
  export SERVICE_USER CODE_DIGEST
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
