# What `make up` checks before it changes anything.

check_engine() {
  local answer
  answer=$(docker info --format '{{.ServerVersion}}' 2>&1) && [ -n "$answer" ] || die "No Docker engine answers: $answer
Start Docker, or run the same stack as plain processes with: make local"
  compose version >/dev/null 2>&1 || die "Docker Compose is missing. Install Compose v2 or docker-compose 1.29."
  ! local_is_running || die "'make local' is running in this folder. Stop it first."
}

# check_port SETTING: free, or already ours
check_port() {
  local port=${!1}
  [[ $port =~ ^[0-9]+$ ]] || die "$1 is '$port'; it must be a port number."
  (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null || return 0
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
Put that file back, or delete the databases with: docker volume rm ${PROJECT}_postgres ${PROJECT}_logs"
}

check_lock() {
  grep -q "^apache-airflow==$AIRFLOW_VERSION " requirements/stack.txt ||
    die "requirements/stack.txt is not locked to Airflow $AIRFLOW_VERSION. Run: make lock"
}
