#!/usr/bin/env bash
# cases.sh [RUNS] [PATTERN] repeats the real bugs that skewproxy must catch, and
# prints how each client's runs came out. PATTERN picks cases, such as K1 or S.
set -euo pipefail
cd "$(dirname "$0")/../e2e"
SKEWPROXY_TALLY=$(mktemp -t skewproxy-tally.XXXXXX)
export SKEWPROXY_TALLY
trap 'rm -f "$SKEWPROXY_TALLY"' EXIT
status=0
mapfile -t packages < <(grep -lE "^func TestCase${2:-}" ./*/*_test.go | xargs -n1 dirname | sort -u)
go test -vet=off -run "^TestCase${2:-}" -count "${1:-1}" -p "${#packages[@]}" -parallel 12 -timeout 6h "${packages[@]}" >&2 || status=$?

echo "| Case | Client | Pass | Fail | Inconclusive | Median | Longest |"
echo "|---|---|--:|--:|--:|--:|--:|"
LC_ALL=C sort -t$'\t' -k1,1 -k3,3n "$SKEWPROXY_TALLY" | awk -F'\t' '
  function row(  part) {
    if (!n) return
    split(name, part, "/"); sub(/^TestCase/, "", part[1]); gsub(/_/, " ", part[2])
    printf "| %s | %s | %d | %d | %d | %.0f s | %.0f s |\n", part[1], part[2],
      count["pass"], count["fail"], count["inconclusive"], took[int((n + 1) / 2)], took[n]
    n = 0; split("", count)
  }
  $1 != name { row(); name = $1 }
  { count[$2]++; took[++n] = $3 }
  END { row() }'
exit "$status"
