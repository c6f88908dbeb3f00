# Sourced by the scripts beside it. Installs what the checks need, under the target folder where it can.
set -euo pipefail
cd "$(dirname "$0")/.."

target=${CARGO_TARGET_DIR:-$PWD/target}
export KEEPONE_TOOLS=$target/tools
export KEEPONE=$target/debug/keepone
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step() {
  printf '\n[%d s] %s\n' "$SECONDS" "$*"
  "$@"
}

install_debian_packages() {
  local missing=()
  command -v javac >/dev/null || missing+=(default-jdk-headless)
  command -v mvn >/dev/null || missing+=(maven)
  command -v npm >/dev/null || missing+=(npm)
  command -v pgrep >/dev/null || missing+=(procps)
  type -P time >/dev/null || missing+=(time)
  python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
  if ((${#missing[@]})); then
    apt-get update -q
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
  fi
}

# The plugin's package is named after the version of the server. The suite starts a server of its own.
install_postgresql() {
  compgen -G '/usr/lib/postgresql/*/lib/wal2json.so' >/dev/null && return
  apt-get update -q
  local server
  server=$(apt-cache depends postgresql | sed -n 's/^ *Depends: \(postgresql-[0-9]*\)$/\1/p')
  DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$server" "$server-wal2json"
}

install_python_packages() {
  [ -x "$KEEPONE_TOOLS/venv/bin/pip" ] || python3 -m venv "$KEEPONE_TOOLS/venv"
  "$KEEPONE_TOOLS/venv/bin/pip" install --quiet --disable-pip-version-check -r .ci/requirements.txt
  PATH=$KEEPONE_TOOLS/venv/bin:$PATH
}

# Clippy works only with the compiler that it came with, so that toolchain then builds everything.
install_clippy_and_rustfmt() {
  if ! { cargo clippy --version && cargo fmt --version; } 2>/dev/null; then
    local version rust=$KEEPONE_TOOLS/rust
    version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
    [ -x "$rust/bin/cargo-clippy" ] || micromamba create -qy -p "$rust" -c conda-forge "rust=$version"
    PATH=$rust/bin:$PATH
  fi
}

step install_debian_packages
step install_postgresql
step install_python_packages
step install_clippy_and_rustfmt
