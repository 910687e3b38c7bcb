# What belongs to this checkout alone and never to git: its secrets and its Compose project name.

SECRETS_FILE=.secrets.env
INSTANCE_FILE=.instance

random_hex() { od -An -N"$1" -tx1 /dev/urandom | tr -d ' \n'; }

create_secrets() {
  [ -s "$SECRETS_FILE" ] && return
  step "Generating secrets in $SECRETS_FILE"
  (
    umask 077
    {
      echo "ADMIN_PASSWORD=$(random_hex 12)"
      for name in POSTGRES_PASSWORD AIRFLOW_DB_PASSWORD WAREHOUSE_PASSWORD READER_PASSWORD REDIS_PASSWORD; do
        echo "$name=$(random_hex 24)"
      done
      echo "JWT_SECRET=$(random_hex 64)"
      echo "API_SECRET_KEY=$(random_hex 64)"
      echo "FERNET_KEY=$(head -c 32 /dev/urandom | base64 | tr '+/' '-_')"
    } >"$SECRETS_FILE.new"
    mv "$SECRETS_FILE.new" "$SECRETS_FILE"
  )
}

# Unlike .env, this file wins over the environment, where POSTGRES_PASSWORD may mean another database.
load_secrets() {
  local file=${1:-$SECRETS_FILE}
  [ -s "$file" ] || die "This project has not been started yet. Run: make up"
  # shellcheck disable=SC2046
  unset $(cut -d= -f1 "$file")
  export_file "$file"
}

instance_value() { sed -n "s/^$1=//p" "${2:-.}/$INSTANCE_FILE" 2>/dev/null || true; }

# A moved checkout keeps its name, and so its volumes. A copy, whose original still stands, gets its own.
# So does a new clone where another used to be: the name comes from the secrets as well as the path.
load_instance() {
  local folder
  PROJECT=$(instance_value PROJECT) folder=$(instance_value FOLDER)
  IMAGE_KIND=${IMAGES:-$(instance_value IMAGES)}
  if [ -z "$PROJECT" ] || { [ ! "$folder" -ef "$ROOT" ] && [ "$(instance_value PROJECT "$folder")" = "$PROJECT" ]; }; then
    PROJECT=dropflow-$({ printf %s "$ROOT"; cat "$SECRETS_FILE" 2>/dev/null || random_hex 8; } | digest | cut -c1-8)
  fi
}

# A restore fills a new volume, whose name ends in the time. Without the note of it, the newest is the one.
postgres_volume() {
  local name
  name=$(instance_value POSTGRES_VOLUME)
  if [[ $name != "${PROJECT}_postgres"* ]]; then
    name=$(docker volume ls --quiet 2>/dev/null | grep -xE "${PROJECT}_postgres(_[0-9]+)?" | sort | tail -n 1) || true
  fi
  echo "${name:-${PROJECT}_postgres}"
}

# save_instance [VOLUME]
save_instance() {
  local volume=${1:-$(postgres_volume)}
  printf '%s\n' "PROJECT=$PROJECT" "FOLDER=$ROOT" "IMAGES=$IMAGE_KIND" "POSTGRES_VOLUME=$volume" >"$INSTANCE_FILE.new"
  mv "$INSTANCE_FILE.new" "$INSTANCE_FILE"
}

# Compose needs the file, even with nothing in it.
create_private_file() {
  [ -e "$PRIVATE_FILE" ] || (
    umask 077
    echo "# Your secrets and private settings, as NAME='value'. They win over .env, and git ignores this file." >"$PRIVATE_FILE"
  )
  chmod go-rwx "$PRIVATE_FILE" 2>/dev/null || true
}

# Made here, or Docker would make the missing ones for root. The last two belong to the examples.
create_folders() {
  if [ ! -d data/feeds ]; then mkdir -p data/feeds/report data/incoming/anything; fi
  mkdir -p config/feeds data/{incoming,processing,archive,quarantine} .local
}
