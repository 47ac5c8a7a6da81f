#!/usr/bin/env bash
# Installs the locked npm packages of each folder named, unless they are already there.
set -euo pipefail
for dir in "$@"; do
  if ! cmp -s "$dir/package-lock.json" "$dir/node_modules/.installed"; then
    (cd "$dir" && npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error)
    mkdir -p "$dir/node_modules"
    cp "$dir/package-lock.json" "$dir/node_modules/.installed"
  fi
done
