#!/usr/bin/env bash
# Builds a copy of drivers/java, unless that is there, and prints its folder. A
# driver is then FOLDER/MODULE/target/MODULE.jar. Arguments go to Maven, as in
# `-pl servicebus -am -Dservicebus.version=7.17.10`.
set -euo pipefail
tools=${SKEWPROXY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/skewproxy-dev}
cd "$(dirname "$0")/../drivers/java"
sources() { find . -name target -prune -o -type f \( -name '*.java' -o -name pom.xml \) -print | LC_ALL=C sort; }
dir=$tools/java/$({ echo "$@"; sources | xargs sha256sum; } | sha256sum | cut -c1-16)
mkdir -p "$tools/java"
# Two Maven processes must not download into one repository at once.
exec 9>"$tools/maven.lock"
flock 9
if [[ ! -e $dir/.installed ]]; then
  rm -rf "$dir"
  mkdir "$dir"
  sources | tar -cf - -T - | tar -xf - -C "$dir"
  MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" mvn -B -q -f "$dir/pom.xml" package "$@" >&2
  touch "$dir/.installed"
fi
echo "$dir"
