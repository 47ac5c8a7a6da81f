#!/usr/bin/env bash
# Makes a virtual environment with the packages of a requirements file, unless
# it is there, and prints the path of its interpreter.
set -euo pipefail
tools=${SKEWPROXY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/skewproxy-dev}
dir=$tools/python/$(sha256sum <"$1" | cut -c1-16)
mkdir -p "$tools/python"
exec 9>"$dir.lock"
flock 9
if [[ ! -e $dir/.installed ]]; then
  rm -rf "$dir"
  /usr/bin/python3 -m venv --without-pip "$dir"
  /usr/bin/python3 -m pip --python "$dir/bin/python" install -q --no-compile --disable-pip-version-check -r "$1" >&2
  touch "$dir/.installed"
fi
echo "$dir/bin/python"
