# Sourced first by every script: moves to the project's root and exports .env and .private.env.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cd "$ROOT" || exit
PRIVATE_FILE=.private.env

say() { printf '%s\n' "$*" >&2; }
step() { say "==> $*"; }
die() {
  say "Error: $*"
  exit 1
}

# A short digest of standard input.
digest() { { sha256sum 2>/dev/null || shasum -a 256; } | cut -c1-12; }

# Whether requirements.txt names any package.
has_own_packages() { grep -qvE '^[[:space:]]*(#|$)' requirements.txt; }

uses_celery() { [ "${EXECUTOR:-CeleryExecutor}" = CeleryExecutor ]; }
has_cluster() { [ -n "${KUBE_CONTEXT:-}" ]; }
uses_rabbitmq() { uses_celery && [ "${BROKER:-}" = rabbitmq ]; }

. scripts/lib/env-file.sh
export_file .env
if [ -f "$PRIVATE_FILE" ]; then export_file "$PRIVATE_FILE"; fi
