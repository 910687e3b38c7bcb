# Sourced first by every script: moves to the project's root and exports .env.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cd "$ROOT"

say() { printf '%s\n' "$*" >&2; }
step() { say "==> $*"; }
die() {
  say "Error: $*"
  exit 1
}

# Export a file's NAME=value lines as text, never as code. The environment wins, as it does in Compose.
export_file() {
  local line name value
  while IFS= read -r line || [ -n "$line" ]; do
    [[ ${line%$'\r'} =~ ^([A-Za-z_][A-Za-z0-9_]*)=(.*)$ ]] || continue
    name=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]}
    if [[ $value =~ ^\"(.*)\"$ || $value =~ ^\'(.*)\'$ ]]; then value=${BASH_REMATCH[1]}; fi
    if [ -z "${!name+set}" ]; then
      export "$name=$value"
      EXPORTED_FROM_FILES+=" $name"
    fi
  done <"$1"
}

# A short digest of standard input.
digest() { { sha256sum 2>/dev/null || shasum -a 256; } | cut -c1-12; }

EXPORTED_FROM_FILES=
export_file .env
