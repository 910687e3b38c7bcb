# What `make up` checks before it changes anything.

check_engine() {
  local answer
  answer=$(docker version 2>&1) || true
  [[ $answer != *[Pp]odman* ]] || die "This \`docker\` is Podman, on which Dropflow does not run: it needs Docker's \
health checks, restart policy and labels. Use Docker, which can run rootless, or plain processes with: make local"
  if ! answer=$(docker info --format '{{.ServerVersion}}' 2>&1) || [ -z "$answer" ]; then
    die "No Docker engine answers: $answer
Start Docker, or run the same stack as plain processes with: make local"
  fi
  compose version >/dev/null 2>&1 || die "Docker Compose is missing. Install Compose v2 or docker-compose 1.29."
  ! local_is_running || die "'make local' is running in this folder. Stop it first."
}

check_socket() {
  [ -z "${DOCKER_SOCKET:-}" ] || [ -S "$DOCKER_SOCKET" ] || die "DOCKER_SOCKET is '$DOCKER_SOCKET', which is no socket."
}

# answers HOST PORT
answers() { (: <"/dev/tcp/$1/$2") 2>/dev/null; }

check_ports() {
  check_port PORT
  check_port WAREHOUSE_PORT
}

# check_port SETTING: free, or already ours
check_port() {
  local number=${!1:-}
  answers 127.0.0.1 "$number" || return 0
  docker ps --filter "label=com.docker.compose.project=$PROJECT" --format '{{.Ports}}' 2>/dev/null |
    grep ":$number->" >/dev/null || die "Port $number is in use by something else. Set another $1 in .env."
}

check_disk() {
  local place free needed_mb=${MIN_FREE_MB:-4000}
  if [ -n "$(containers "" --all)" ] || have_databases; then needed_mb=${MIN_FREE_MB:-200}; fi
  for place in "$ROOT" "$(docker info --format '{{.DockerRootDir}}')"; do
    # The engine's folder is not on this machine under Docker Desktop.
    free=$(df -Pk "$place" 2>/dev/null | awk 'NR == 2 { print int($4 / 1024) }') || continue
    ((free >= needed_mb)) || die "$place has $free MB free, and the stack needs $needed_mb MB."
  done
}

have_volume() { docker volume inspect "$1" >/dev/null 2>&1; }
have_databases() { have_volume "$(postgres_volume)"; }

check_secrets() {
  [ -s "$SECRETS_FILE" ] || ! have_databases || die "The volume $(postgres_volume) holds this folder's \
databases, but their passwords in $SECRETS_FILE are gone.
Put that file back, restore a backup, or delete the databases with: docker volume rm $(postgres_volume) ${PROJECT}_logs"
}

UNFINISHED_RESTORE=.local/restoring
check_restore_finished() {
  [ ! -d "$UNFINISHED_RESTORE" ] || die "A restore did not finish. Run it again: make restore FROM=..."
}

# One major version cannot read another's files. Call it after use_containers.
check_postgres_version() {
  local stored
  have_databases || return 0
  [ -z "$(containers postgres --filter "ancestor=$POSTGRES_IMAGE" --filter health=healthy)" ] || return 0
  stored=$(in_image --volume "$POSTGRES_VOLUME:/postgres:ro" "$HELPER_IMAGE" \
    find /postgres -maxdepth 3 -name PG_VERSION -not -path '*/base/*' -exec cat {} + </dev/null)
  [ "${stored:-$POSTGRES_VERSION}" = "$POSTGRES_VERSION" ] ||
    die "The databases are Postgres $stored's, and POSTGRES_VERSION is $POSTGRES_VERSION. Nothing was changed.
Set it back to $stored. To move to a newer one: make backup, set the new version, then make restore FROM=that backup."
}

check_lock() {
  grep -q "^apache-airflow==$AIRFLOW_VERSION " requirements/stack.txt ||
    die "requirements/stack.txt is not locked to Airflow $AIRFLOW_VERSION. Run: make lock"
}
