# Choosing and building the three images. Our tags are digests of their inputs, so nothing is built twice.

OFFICIAL_BASE=debian:trixie-slim
STAND_IN_BASE=dropflow/stand-in-debian:trixie

have_image() { docker image inspect "$1" >/dev/null 2>&1; }

# Export the names of the images for IMAGES=official or IMAGES=stand-in.
name_images() {
  if [ "$IMAGES" = stand-in ]; then
    local recipe
    recipe=$(cat docker/stand-in/* | digest)
    BASE_IMAGE=$STAND_IN_BASE
    POSTGRES_IMAGE=dropflow/stand-in-postgres:$POSTGRES_VERSION-$recipe
    REDIS_IMAGE=dropflow/stand-in-redis:$REDIS_VERSION-$recipe
  else
    BASE_IMAGE=$OFFICIAL_BASE POSTGRES_IMAGE=postgres:$POSTGRES_VERSION-trixie REDIS_IMAGE=redis:$REDIS_VERSION
  fi
  AIRFLOW_IMAGE=dropflow/airflow:$AIRFLOW_VERSION-$(
    cat Dockerfile docker/{entrypoint,install-packages,probe} requirements/stack.txt requirements.txt \
      <(echo "$BASE_IMAGE") | digest
  )
  export POSTGRES_IMAGE REDIS_IMAGE AIRFLOW_IMAGE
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

choose_images() {
  if have_image "$OFFICIAL_BASE" || docker pull --quiet "$OFFICIAL_BASE" >/dev/null 2>&1; then
    IMAGES=official
  else
    say "No image registry answers, so stand-ins for the official images are built from Debian's packages."
    IMAGES=stand-in
  fi
}

prepare_images() {
  prepare_airflow_image
  prepare_store_images
}

# After prepare_airflow_image, which makes the base.
prepare_store_images() {
  if [ "$IMAGES" = stand-in ]; then
    build_image "$POSTGRES_IMAGE" --build-arg "VERSION=$POSTGRES_VERSION" \
      --file docker/stand-in/postgres.Dockerfile docker/stand-in
    build_image "$REDIS_IMAGE" --file docker/stand-in/redis.Dockerfile docker/stand-in
  else
    for image in "$POSTGRES_IMAGE" "$REDIS_IMAGE"; do
      have_image "$image" || with_progress "Pulling $image" docker pull "$image"
    done
  fi
}

prepare_airflow_image() {
  name_images
  mkdir -p .local
  if [ "$IMAGES" = stand-in ]; then
    have_image "$BASE_IMAGE" || with_progress "Building $BASE_IMAGE" docker/stand-in/bootstrap "$BASE_IMAGE"
  fi
  # A company proxy signs with a certificate that only the host knows.
  cat "${PIP_CERT:-${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}}" \
    >.local/host-certificates.pem 2>/dev/null || true
  build_image "$AIRFLOW_IMAGE" --build-arg PIP_INDEX_URL .
}
