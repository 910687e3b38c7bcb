# What `make up` checks before it changes anything.

check_engine() {
  local answer
  answer=$(docker info --format '{{.ServerVersion}}' 2>&1) && [ -n "$answer" ] || die "No Docker engine answers: $answer
Start Docker, or run the same stack as plain processes with: make local"
  compose version >/dev/null 2>&1 || die "Docker Compose is missing. Install Compose v2 or docker-compose 1.29."
  ! local_is_running || die "'make local' is running in this folder. Stop it first."
}

check_settings() {
  local name private='^(10\.[0-9]+|172\.(1[6-9]|2[0-9]|3[01])|192\.168|100\.(6[4-9]|[7-9][0-9]|1[01][0-9]|12[0-7]))(\.[0-9]+){2}$'
  for name in KEEP_LOGS_DAYS KEEP_HISTORY_DAYS REMOTE_SLOTS STOP_SECONDS; do
    [[ ${!name:-0} =~ ^(0|[1-9][0-9]{0,4})$ ]] || die "$name is '${!name}'; it must be a whole number up to 99999."
  done
  [[ ${PRUNE_EVERY_SECONDS:-1} =~ ^[1-9][0-9]*$ ]] || die "PRUNE_EVERY_SECONDS must be a number above 0."
  if [ -n "${PRIVATE_ADDRESS:-}" ]; then
    [[ $PRIVATE_ADDRESS =~ $private ]] || die "PRIVATE_ADDRESS is '$PRIVATE_ADDRESS'; it must be this host's \
address in 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 or 100.64.0.0/10."
    [ "$EXECUTOR" = CeleryExecutor ] || die "Workers on other hosts need EXECUTOR=CeleryExecutor."
  fi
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
  local port=${!1}
  [[ $port =~ ^[0-9]+$ ]] || die "$1 is '$port'; it must be a port number."
  answers 127.0.0.1 "$port" || return 0
  docker ps --filter "label=com.docker.compose.project=$PROJECT" --format '{{.Ports}}' 2>/dev/null |
    grep ":$port->" >/dev/null || die "Port $port is in use by something else. Set another $1 in .env."
}

check_disk() {
  local place free needed_mb=${MIN_FREE_MB:-4000}
  if [ -n "$(containers "" --all)" ] || have_volume postgres; then needed_mb=${MIN_FREE_MB:-200}; fi
  for place in "$ROOT" "$(docker info --format '{{.DockerRootDir}}')"; do
    # The engine's folder is not on this machine under Docker Desktop.
    free=$(df -Pk "$place" 2>/dev/null | awk 'NR == 2 { print int($4 / 1024) }') || continue
    ((free >= needed_mb)) || die "$place has $free MB free, and the stack needs $needed_mb MB."
  done
}

have_volume() { docker volume inspect "${PROJECT}_$1" >/dev/null 2>&1; }

check_secrets() {
  [ -s "$SECRETS_FILE" ] || ! have_volume postgres || die "The volume ${PROJECT}_postgres holds this folder's \
databases, but their passwords in $SECRETS_FILE are gone.
Put that file back, restore a backup, or delete the databases with: docker volume rm ${PROJECT}_postgres ${PROJECT}_logs"
}

check_restore_finished() {
  [ ! -d .local/restoring ] || die "A restore did not finish. Run it again: make restore FROM=..."
}

# One major version cannot read another's files. Needs the Airflow image.
check_postgres_version() {
  local stored
  have_volume postgres && [ -z "$(containers postgres --filter "ancestor=$POSTGRES_IMAGE" --filter health=healthy)" ] ||
    return 0
  stored=$(in_image --volume "${PROJECT}_postgres:/postgres:ro" "$AIRFLOW_IMAGE" \
    sh -c '[ ! -e /postgres/PG_VERSION ] || cat /postgres/PG_VERSION' </dev/null)
  [ "${stored:-$POSTGRES_VERSION}" = "$POSTGRES_VERSION" ] ||
    die "The databases are Postgres $stored's, and POSTGRES_VERSION is $POSTGRES_VERSION. Nothing was changed.
Set it back to $stored. To move to a newer one: make backup, set the new version, then make restore FROM=that backup."
}

check_lock() {
  grep -q "^apache-airflow==$AIRFLOW_VERSION " requirements/stack.txt ||
    die "requirements/stack.txt is not locked to Airflow $AIRFLOW_VERSION. Run: make lock"
}
