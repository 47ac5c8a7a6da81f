#!/usr/bin/env bash
# Fuzzes every target of the root module, and prints how many inputs each ran.
#
#   [JOBS=2] [ONLY=REGEX] scripts/fuzz.sh [TIME]
#
# TIME is for each target, and is 10m unless given. ONLY picks targets by "package target".
# An input that fails is left in its package's testdata/fuzz, where go test repeats it.
set -euo pipefail
cd "$(dirname "$0")/.."

export time=${1:-10m}
work=$(mktemp -d)
corpus=$(go env GOCACHE)/fuzz/$(go list -m)
export work corpus
trap 'rm -rf "$work"' EXIT

fuzz() {
	local package=$1 target=$2 verdict=ok runs
	local binary=$work/${package//\//-}
	local log=$binary.$target.log
	(cd "$package" && nice "$binary" -test.run='^$' -test.fuzz="^$target\$" -test.fuzztime="$time" \
		-test.parallel=1 -test.fuzzminimizetime=100x -test.fuzzcachedir="$corpus/$package") >"$log" 2>&1 || verdict=FAIL
	runs=$(sed -n 's/.*execs: \([0-9]*\).*/\1/p' "$log" | tail -n 1)
	[ "${runs:-0}" -gt 0 ] || verdict=FAIL # it never got past its seeds
	printf '%-4s %11s  %s %s\n' "$verdict" "${runs:-0}" "$package" "$target"
	[ "$verdict" = ok ] || { tail -n 60 "$log"; return 1; }
}
export -f fuzz

git grep --untracked -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' ':!e2e' ':!drivers' |
	sed 's|/[^/]*:func | |' | grep -E "${ONLY:-.}" >"$work/targets" || {
	echo "no fuzz target matches ${ONLY:-}" >&2
	exit 2
}

cut -d' ' -f1 "$work/targets" | sort -u | while read -r package; do
	nice go test -c -vet=off -fuzz=. -o "$work/${package//\//-}" "./$package"
done

printf '%-4s %11s  %s\n' '' executions target
xargs -P "${JOBS:-2}" -L 1 bash -c 'fuzz "$@"' fuzz <"$work/targets" || exit 1
