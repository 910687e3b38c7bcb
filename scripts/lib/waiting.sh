# Starting services and waiting for them, with a plain report of the one that fails.

# Compose's own output is only of interest when it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || die "$output"
}

# fail_service SERVICE CONTAINER WHAT
fail_service() {
  docker logs --tail 30 "$2" >&2 || true
  die "The $1 service $3. Its last log lines are above; see more with: make logs SERVICE=$1"
}

# wait_until_healthy SERVICE...
wait_until_healthy() {
  local service container restarts state deadline=$((SECONDS + 300))
  for service in "$@"; do
    for container in $(containers "$service" --all); do
      restarts=$(docker inspect --format '{{.RestartCount}}' "$container")
      until state=$(docker inspect --format '{{.RestartCount}} {{.State.Status}} {{.State.Health.Status}}' "$container")
        [[ $state == *" running healthy" ]]; do
        if [[ $state == *" exited "* ]] || ((${state%% *} >= restarts + 2)); then
          fail_service "$service" "$container" "keeps stopping"
        fi
        ((SECONDS < deadline)) || fail_service "$service" "$container" "did not become healthy"
        sleep 0.5
      done
    done
    say "    $service is healthy"
  done
}

# The init service ends with 3 when Airflow's version has changed, having changed nothing.
run_init() {
  local container
  quietly compose up --detach --no-deps init
  container=$(containers init --all | head -n 1)
  case $(docker wait "$container") in
    0) ;;
    3) upgrade ;;
    *) fail_service init "$container" failed ;;
  esac
}

upgrade() {
  step "Airflow's version has changed: stopping it, backing up, then migrating"
  stop_airflow
  maintain python -m dropflow.stack.init </dev/null >.local/upgrade.log 2>&1 || {
    tail -n 25 .local/upgrade.log >&2
    die "The upgrade failed; see .local/upgrade.log. If it got past the backup, go back to the former version
and run: make restore FROM=that backup"
  }
  grep '^Backed up' .local/upgrade.log >&2
}

# Services that hold former code must not meet what init migrates, nor new code when one of them restarts.
stop_outdated_services() {
  [ "$(containers "" --filter label=dropflow.code)" != "$(containers "" --filter "label=dropflow.code=$CODE_DIGEST")" ] ||
    return 0
  step "The code or config/ has changed: letting running tasks finish (at most $STOP_SECONDS s)"
  stop_airflow
}

# remove_unused SERVICE: not through Compose, which may no longer be given the file that defines one.
remove_unused() {
  local container
  for container in $(containers "$1" --all); do
    stop_airflow # running tasks may still need the service
    quietly docker stop "$container"
    quietly docker rm --volumes "$container"
  done
}

# Running tasks report to the webserver, so it stops last.
stop_airflow() {
  quietly compose stop scheduler worker dag-processor triggerer
  quietly compose stop webserver
}
