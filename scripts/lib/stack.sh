# Sourced by every script that works on the stack.
# shellcheck source=scripts/lib/settings.sh
. "$(dirname "${BASH_SOURCE[0]}")/settings.sh"
. scripts/lib/instance.sh
. scripts/lib/environment.sh
. scripts/lib/images.sh
. scripts/lib/hosts.sh
. scripts/lib/cluster.sh
load_instance

has_engine() { docker info >/dev/null 2>&1; }

# No service runs as the host's root, even when root starts the stack. Under rootless Docker, user 0 of a
# container is the host's user, and only a file's owner can see whether a writer has it open.
choose_service_user() {
  if [[ $(docker info --format '{{.SecurityOptions}}') == *name=rootless* ]]; then
    SERVICE_USER=0:0
  elif [ "$(id -u)" = 0 ]; then
    SERVICE_USER=50000:50000
  else
    SERVICE_USER=$(id -u):$(id -g)
  fi
  export SERVICE_USER
}

# Sets HELPER_IMAGE, for small jobs that any of our images can do. So a changed requirements.txt need not be
# built before the stack can be stopped, or a wrong setting named.
find_helper_image() {
  [ -n "$IMAGE_KIND" ] || choose_images
  choose_service_user
  name_images
  HELPER_IMAGE=$AIRFLOW_IMAGE
  have_image "$HELPER_IMAGE" && return
  HELPER_IMAGE=$(docker images --quiet dropflow/airflow | sed -n 1p)
  if [ -z "$HELPER_IMAGE" ]; then
    prepare_airflow_image
    HELPER_IMAGE=$AIRFLOW_IMAGE
  fi
}

# COMPOSE picks one of the two programs on a host that has both.
compose() {
  if [ -z "${COMPOSE:-}" ]; then
    if docker compose version >/dev/null 2>&1; then COMPOSE="docker compose"; else COMPOSE=docker-compose; fi
  fi
  # `make up` calls this before the settings are checked.
  local seconds=${STOP_SECONDS:-}
  [[ $seconds =~ ^[1-9][0-9]*$ ]] || seconds=0
  COMPOSE_HTTP_TIMEOUT=$((seconds + 120)) $COMPOSE --project-name "$PROJECT" "$@"
}

# containers [SERVICE [docker ps options]]: the ids of this project's running containers
containers() {
  docker ps --quiet --filter "label=com.docker.compose.project=$PROJECT" \
    ${1:+--filter "label=com.docker.compose.service=$1"} "${@:2}"
}

# Those of the names on standard input that are not Dropflow's own services.
only_added_services() { grep -vxE 'postgres|redis|rabbitmq|init|webserver|scheduler|dag-processor|triggerer|worker' || true; }

# in_image [docker run options] IMAGE COMMAND...: run a command in a new container, as a service would be
in_image() {
  docker run --rm --interactive --log-driver none --user "$SERVICE_USER" --security-opt label=disable \
    --cap-drop ALL --cap-add CHOWN --cap-add DAC_OVERRIDE --cap-add LEASE \
    --volume "$ROOT/plugins:/opt/airflow/plugins:ro" "$@"
}

# maintain COMMAND...: run a command that sees what no service does: the project's folder and backups/
maintain() {
  local name options=()
  mkdir -p backups data
  prepare_postgres_programs </dev/null
  for name in $EXPORTED_FROM_FILES "${!AIRFLOW__@}" DROPFLOW_{WAREHOUSE,POSTGRES_ADMIN,DEFAULT_POOL,FEED_POOL,STORE} \
    CELERY_DB_PASSWORD; do
    options+=(--env "$name")
  done
  if [ -n "$(containers postgres)" ]; then options+=(--network "${PROJECT}_default"); fi
  in_image "${options[@]}" --env DROPFLOW_PROJECT=/project --env DROPFLOW_BACKUPS=/backups \
    --env DROPFLOW_POSTGRES_PROGRAMS=/postgres-programs --volume "$ROOT/$POSTGRES_PROGRAMS:/postgres-programs:ro" \
    --volume "$ROOT:/project" --volume "$ROOT/backups:/backups" --volume "$ROOT/data:/data" \
    --volume "$ROOT/config:/opt/airflow/config:ro" "$AIRFLOW_IMAGE" "$@"
}

stack_is_running() { local_is_running || [ -n "$(containers webserver 2>/dev/null)" ]; }

# run_in SERVICE COMMAND...: run a command beside a running service, in its container or under `make local`
run_in() {
  local service=$1 container terminal=-i
  shift
  if local_is_running; then (use_local_processes && "$@"); return; fi
  container=$(containers "$service" | head -n 1)
  [ -n "$container" ] || die "The $service service is not running. Run: make up"
  if [ -t 0 ] && [ -t 1 ]; then terminal=-it; fi
  docker exec $terminal "$container" /opt/dropflow/entrypoint "$@"
}
