# A second Postgres beside the stack's, on which a restore or an upgrade can fail without harm.

# use_spare_postgres VOLUME: from here on, `compose` and `maintain` reach the spare server, on a new volume.
# Call it in a subshell, whose end stops the server and leaves the volume.
use_spare_postgres() {
  docker volume create --label "com.docker.compose.project=$PROJECT" --label com.docker.compose.volume=postgres \
    "$1" >/dev/null
  PROJECT+=-spare
  use_containers
  # The stack's own server has the port on the private address.
  local published=:docker/private-network.yaml
  if [ -n "${COMPOSE_FILE:-}" ]; then COMPOSE_FILE=${COMPOSE_FILE/$published/}; fi
  export POSTGRES_VOLUME=$1 WAREHOUSE_PORT= # any free port
  remove_spare_postgres # one that an interrupted run has left
  trap remove_spare_postgres EXIT
  quietly compose up --detach --no-deps postgres
  wait_until_healthy postgres 2>&1 | sed '/is healthy$/d' >&2
}

remove_spare_postgres() {
  local volume
  quietly compose down
  for volume in $(docker volume ls --quiet --filter "label=com.docker.compose.project=$PROJECT"); do
    quietly docker volume rm "$volume"
  done
}
