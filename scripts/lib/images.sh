# Choosing and building the images. Our tags are digests of their inputs, so nothing is built twice.

OFFICIAL_BASE=${REGISTRY:+$REGISTRY/}debian:trixie-slim
STAND_IN_BASE=dropflow/stand-in-debian:trixie
# Where Debian, Red Hat, SUSE and others keep the host's certificates.
CERTIFICATE_BUNDLES="/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem"

# The official image moved its volume in version 18.
if [[ $POSTGRES_VERSION == 1[0-7] ]]; then
  export POSTGRES_MOUNT=/var/lib/postgresql/data POSTGRES_FOLDER=/var/lib/postgresql/data
else
  export POSTGRES_MOUNT=/var/lib/postgresql POSTGRES_FOLDER=/var/lib/postgresql/$POSTGRES_VERSION/docker
fi

have_image() { docker image inspect "$1" >/dev/null 2>&1; }
image_id() { docker image inspect --format '{{.Id}}' "$1" 2>/dev/null || true; }

# Export the names of the images for IMAGE_KIND, which is official or stand-in.
name_images() {
  if [ "$IMAGE_KIND" = stand-in ]; then
    local recipe
    recipe=$(cat docker/stand-in/* | digest)
    BASE_IMAGE=$STAND_IN_BASE
    POSTGRES_BASE=dropflow/stand-in-postgres:$POSTGRES_VERSION-$recipe
    REDIS_IMAGE=dropflow/stand-in-redis:$REDIS_VERSION-$recipe
    RABBITMQ_IMAGE=dropflow/stand-in-rabbitmq:$recipe
  else
    BASE_IMAGE=$OFFICIAL_BASE
    POSTGRES_BASE=${REGISTRY:+$REGISTRY/}postgres:$POSTGRES_VERSION-trixie
    REDIS_IMAGE=${REGISTRY:+$REGISTRY/}redis:$REDIS_VERSION
    RABBITMQ_IMAGE=${REGISTRY:+$REGISTRY/}rabbitmq:${RABBITMQ_VERSION:-4.3}
  fi
  POSTGRES_IMAGE=dropflow/postgres:$POSTGRES_VERSION-$({ image_id "$POSTGRES_BASE"; cat docker/postgres.Dockerfile; } | digest)
  AIRFLOW_BASE=dropflow/airflow:$AIRFLOW_VERSION-$(
    cat Dockerfile docker/{entrypoint,install-packages,probe} requirements/stack.txt requirements.txt \
      <(echo "$BASE_IMAGE") | digest
  )
  AIRFLOW_IMAGE=$AIRFLOW_BASE
  if has_cluster; then
    AIRFLOW_IMAGE+=-kubernetes-$(cat docker/{kubernetes.Dockerfile,install-kubernetes} requirements/kubernetes.txt | digest)
  fi
  export POSTGRES_IMAGE REDIS_IMAGE RABBITMQ_IMAGE AIRFLOW_IMAGE
}

# Run a long command with its output in a file, printing a dot now and then, and its last lines if it fails.
with_progress() {
  local title=$1 log=.local/build.log pid ticks=0
  shift
  printf '==> %s ' "$title" >&2
  "$@" >"$log" 2>&1 </dev/null &
  pid=$!
  while kill -0 "$pid" 2>/dev/null; do
    sleep 0.5
    ((++ticks % 6)) || printf . >&2
  done
  say
  wait "$pid" && return
  tail -n 25 "$log" >&2
  die "$title failed. The whole output is in $log."
}

build_image() {
  local tag=$1
  shift
  have_image "$tag" || with_progress "Building $tag" docker build --tag "$tag" --force-rm \
    --network "${BUILD_NETWORK:-default}" --build-arg "BASE_IMAGE=$BASE_IMAGE" \
    --build-arg http_proxy --build-arg https_proxy --build-arg no_proxy "$@"
}

# A pull also fails on a rate limit or a short outage, so only IMAGES in .env settles on the stand-ins.
choose_images() {
  local error
  case ${IMAGES:-} in
    official | stand-in) IMAGE_KIND=$IMAGES; return ;;
    "") IMAGE_KIND=official ;;
    *) die "IMAGES is '$IMAGES'; it must be official, stand-in or empty." ;;
  esac
  have_image "$OFFICIAL_BASE" && return
  step "Pulling $OFFICIAL_BASE"
  error=$(docker pull --quiet "$OFFICIAL_BASE" 2>&1) && return
  say "$error"
  # Making the base takes root, and sudo is not used unasked.
  have_image "$STAND_IN_BASE" || { [ "$(id -u)" = 0 ] && [ "$(uname)" = Linux ]; } ||
    die "Cannot pull $OFFICIAL_BASE; the cause is above. Try again, or name a mirror with REGISTRY in .env.
A Linux host with no registry can build stand-ins, using sudo: make up IMAGES=stand-in"
  say "The pull failed, so this run uses stand-ins built from Debian's packages. The next run tries it again."
  IMAGE_KIND=stand-in
}

prepare_images() {
  prepare_airflow_image
  prepare_store_images
}

# After prepare_airflow_image, which makes the base.
prepare_store_images() {
  local image broker=redis broker_image=$REDIS_IMAGE
  if uses_rabbitmq; then broker=rabbitmq broker_image=$RABBITMQ_IMAGE; fi
  if [ "$IMAGE_KIND" = stand-in ]; then
    build_image "$POSTGRES_BASE" --build-arg "VERSION=$POSTGRES_VERSION" \
      --build-arg "DATA_VOLUME=$POSTGRES_MOUNT" --build-arg "DATA_FOLDER=$POSTGRES_FOLDER" \
      --file docker/stand-in/postgres.Dockerfile docker/stand-in
    build_image "$broker_image" --file "docker/stand-in/$broker.Dockerfile" docker/stand-in
  else
    for image in "$POSTGRES_BASE" "$broker_image"; do
      have_image "$image" || with_progress "Pulling $image" docker pull "$image"
    done
  fi
  name_images
  build_image "$POSTGRES_IMAGE" --build-arg AIRFLOW_IMAGE --build-arg "POSTGRES_BASE=$POSTGRES_BASE" \
    --file docker/postgres.Dockerfile docker
}

prepare_airflow_image() {
  name_images
  mkdir -p .local
  have_image "$AIRFLOW_IMAGE" && return
  if [ "$IMAGE_KIND" = stand-in ]; then
    have_image "$BASE_IMAGE" || with_progress "Building $BASE_IMAGE" docker/stand-in/bootstrap "$BASE_IMAGE"
  fi
  host_certificates >.local/host-certificates.pem
  build_image "$AIRFLOW_BASE" --build-arg PIP_INDEX_URL .
  # With no cluster, the two are one image.
  build_image "$AIRFLOW_IMAGE" --build-arg PIP_INDEX_URL --build-arg "AIRFLOW_BASE=$AIRFLOW_BASE" \
    --file docker/kubernetes.Dockerfile .
}

# A company proxy signs with a certificate that only the host knows.
host_certificates() {
  local bundle=${PIP_CERT:-${SSL_CERT_FILE:-}}
  if [ -n "$bundle" ]; then
    cat "$bundle" || die "Cannot read the certificates that PIP_CERT or SSL_CERT_FILE names."
    return
  fi
  if [ "$(uname)" = Darwin ]; then security find-certificate -a -p /Library/Keychains/System.keychain || true; fi
  for bundle in $CERTIFICATE_BUNDLES; do
    if [ -s "$bundle" ]; then cat "$bundle"; return; fi
  done
  say "This host's certificates were not found. Behind a company proxy, name their file with PIP_CERT."
}

# pg_dump refuses a newer server, so backups use the programs of the Postgres image, copied to this folder.
POSTGRES_PROGRAMS=.local/postgres-programs
prepare_postgres_programs() {
  [ "$(cat "$POSTGRES_PROGRAMS/image" 2>/dev/null)" != "$POSTGRES_IMAGE" ] || return 0
  rm -rf "$POSTGRES_PROGRAMS"
  mkdir -p "$POSTGRES_PROGRAMS"
  docker run --rm --interactive --log-driver none --network none --entrypoint sh "$POSTGRES_IMAGE" \
    -s "$POSTGRES_VERSION" <docker/pack-postgres-programs | tar -x -C "$POSTGRES_PROGRAMS" -f -
  # pg_dumpall looks for pg_dump with the service user's own rights, and would find the image's older one.
  chmod -R a+rX "$POSTGRES_PROGRAMS"
  echo "$POSTGRES_IMAGE" >"$POSTGRES_PROGRAMS/image"
}
