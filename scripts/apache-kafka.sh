#!/usr/bin/env bash
# Fetches Apache Kafka's jars with Maven, unless they are there, and prints the
# folder to use as KAFKA_HOME.
set -euo pipefail
tools=${SKEWPROXY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/skewproxy-dev}
pom=$(cd "$(dirname "$0")" && pwd)/apache-kafka/pom.xml
dir=$tools/kafka/$(sha256sum <"$pom" | cut -c1-16)
mkdir -p "$tools/kafka"
# Two Maven processes must not download into one repository at once.
exec 9>"$tools/maven.lock"
flock 9
if [[ ! -e $dir/.installed ]]; then
  rm -rf "$dir"
  MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" \
    mvn -B -q -f "$pom" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$dir/libs" >&2
  touch "$dir/.installed"
fi
echo "$dir"
