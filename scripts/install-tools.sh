#!/usr/bin/env bash
# Installs the brokers, SDKs and linters that `make test` needs, unless they are there.
# It needs Debian 12, Go, Node.js 20, a JDK 17, Maven and micromamba. What is not a
# Debian package goes under $SKEWPROXY_TOOLS.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${SKEWPROXY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/skewproxy-dev}
mkdir -p "$tools"

absent=()
for program in go node npm javac mvn apt-get micromamba flock; do
  command -v "$program" >/dev/null || absent+=("$program")
done
if ((${#absent[@]})); then
  echo "make test needs these on PATH: ${absent[*]}. docs/development.md says where to get them." >&2
  exit 2
fi

debian() {
  local missing=() package sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed" ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda FOLDER PACKAGE... installs again whenever the list changes.
conda() {
  local dir=$tools/$1
  shift
  [[ $(cat "$dir/.installed" 2>/dev/null) == "$*" ]] && return
  rm -rf "$dir"
  micromamba create -y -q -p "$dir" --override-channels -c conda-forge "$@" >/dev/null
  echo "$*" >"$dir/.installed"
}

conda_tools() {
  conda lint golangci-lint=2.12.2 ruff=0.16.9 mypy=2.3.0 actionlint=1.7.12 docker-compose=5.5.1 goreleaser=2.11.2
  conda rabbitmq rabbitmq-server=4.2.5
  conda moto moto=5.1.22 flask flask-cors
}

node_tools() {
  local azurite=azurite@3.37.0 dir=$tools/azurite
  if [[ $(cat "$dir/.installed" 2>/dev/null) != "$azurite" ]]; then
    mkdir -p "$dir"
    npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund --loglevel=error "$azurite"
    echo "$azurite" >"$dir/.installed"
  fi
  find drivers/js -name node_modules -prune -o -name package-lock.json -printf '%h\0' | xargs -0 scripts/npm-install.sh
}

java_tools() {
  scripts/apache-kafka.sh >/dev/null
  scripts/java-drivers.sh >/dev/null
}

go_modules() {
  local module
  for module in . drivers/go e2e; do (cd "$module" && go mod download); done
}

jobs=()
debian gcc curl git tshark kcat haproxy chromium fonts-dejavu-core \
  python3-pip python3-venv python3-azure python3-confluent-kafka python3-pika python3-websocket & jobs+=($!)
conda_tools & jobs+=($!)
node_tools & jobs+=($!)
java_tools & jobs+=($!)
go_modules & jobs+=($!)
status=0
for job in "${jobs[@]}"; do wait "$job" || status=$?; done
exit "$status"
