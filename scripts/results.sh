#!/usr/bin/env bash
# Certifies every driver and writes docs/results.md. The reports stay in out/results.
# With a word, it certifies only the drivers whose name holds it, and takes the
# rest of the table from the reports that are already there.
set -euo pipefail
cd "$(dirname "$0")/.."
only=${1:-}
tools=${SKEWPROXY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/skewproxy-dev}
PATH=$PWD/bin:$PATH:$tools/azurite/node_modules/.bin:$tools/rabbitmq/bin:$tools/moto/bin
reports=()

# link_python NAME makes bin/python/NAME the environment of drivers/python/requirements-NAME.txt.
link_python() {
  local python
  python=$(scripts/python-env.sh "drivers/python/requirements-$1.txt")
  mkdir -p bin/python
  ln -sfn "${python%/bin/python}" "bin/python/$1"
}

# prepare installs or builds what one word of a command names.
prepare() {
  local name=${1#bin/drivers/}
  case $1 in
    drivers/js/*) scripts/npm-install.sh "$(dirname "$1")" ;;
    drivers/java/*) mvn -B -q -f drivers/java package -am -pl "$(basename "$1" .jar)" ;;
    bin/python/*) link_python "$(cut -d/ -f3 <<<"$1")" ;;
    apache) KAFKA_HOME=$(scripts/apache-kafka.sh) && export KAFKA_HOME ;;
    bin/drivers/*-[0-9]*) go -C drivers/go build -modfile="versions/$name.mod" -o "../../$1" "./${name%%-*}" ;;
    bin/drivers/*) go -C drivers/go build -o "../../$1" "./$name" ;;
  esac
}

# certify NAME ARGS... runs `skewproxy certify ARGS...`.
certify() {
  local out=out/results/$1 status=0
  if [[ $1 == *"$only"* ]]; then
    for word in "${@:2}"; do prepare "$word"; done
    rm -rf "$out"
    skewproxy certify --out "$out" "${@:2}" || status=$?
    [[ $status == [013] ]] || exit "$status"
    echo "skewproxy certify ${*:2}" >"$out/command"
  fi
  if [[ -f $out/command ]]; then reports+=("$out"); else echo "$1 is left out: it has no report yet" >&2; fi
}

go build -o bin/skewproxy ./cmd/skewproxy

certify servicebus-js servicebus -- node drivers/js/servicebus/driver.js
certify servicebus-js-7.8.1 servicebus -- node drivers/js/servicebus/driver.js --option sdk=service-bus-7.8.1
certify servicebus-python servicebus --tls -- /usr/bin/python3 drivers/python/servicebus_driver.py
certify servicebus-python-7.14 servicebus -- bin/python/servicebus-7.14/bin/python drivers/python/servicebus_driver.py
certify servicebus-python-current servicebus -- bin/python/azure/bin/python drivers/python/servicebus_driver.py
certify servicebus-java servicebus -- java -jar drivers/java/servicebus/target/servicebus.jar
certify servicebus-go servicebus -- bin/drivers/servicebus

certify eventhubs-js eventhubs -- node drivers/js/eventhubs/driver.js
certify eventhubs-js-5.2.2 eventhubs -- node drivers/js/eventhubs/driver.js --option sdk=event-hubs-5.2.2
certify eventhubs-python eventhubs -- bin/python/azure/bin/python drivers/python/eventhubs_driver.py
certify eventhubs-java eventhubs -- java -jar drivers/java/eventhubs/target/eventhubs.jar
certify eventhubs-go eventhubs -- bin/drivers/eventhubs

certify kafka-kafkajs kafka -- node drivers/js/kafka/driver.js
certify kafka-kafkajs-2.2.3 kafka -- node drivers/js/kafka/driver.js --option sdk=kafkajs-2.2.3
certify kafka-franz kafka -- bin/drivers/franz
certify kafka-sarama kafka -- bin/drivers/sarama
certify kafka-sarama-1.43.2 kafka -- bin/drivers/sarama-1.43.2
certify kafka-confluent kafka -- bin/python/kafka/bin/python drivers/python/kafka_driver.py
certify kafka-aiokafka kafka -- bin/python/kafka/bin/python drivers/python/aiokafka_driver.py
certify kafka-java kafka -- java -jar drivers/java/kafka/target/kafka.jar
certify kafka-java-848 kafka -- java -jar drivers/java/kafka/target/kafka.jar --option protocol=consumer

certify apache-kafkajs kafka --broker apache -- node drivers/js/kafka/driver.js
certify apache-franz kafka --broker apache -- bin/drivers/franz
certify apache-sarama kafka --broker apache -- bin/drivers/sarama
certify apache-confluent kafka --broker apache -- bin/python/kafka/bin/python drivers/python/kafka_driver.py
certify apache-aiokafka kafka --broker apache -- bin/python/kafka/bin/python drivers/python/aiokafka_driver.py
certify apache-java kafka --broker apache -- java -jar drivers/java/kafka/target/kafka.jar
certify apache-java-848 kafka --broker apache -- java -jar drivers/java/kafka/target/kafka.jar --option protocol=consumer

certify azure-queue-js azure-queue -- node drivers/js/azure-queue/driver.js
certify azure-queue-go azure-queue -- bin/drivers/azqueue

certify rabbitmq-go rabbitmq -- bin/drivers/amqp091
certify rabbitmq-amqplib rabbitmq -- node drivers/js/rabbitmq/amqplib.js
certify rabbitmq-connection-manager rabbitmq -- node drivers/js/rabbitmq/connection-manager.js
certify rabbitmq-rascal rabbitmq -- node drivers/js/rascal/driver.js
certify rabbitmq-java rabbitmq -- java -jar drivers/java/rabbitmq/target/rabbitmq.jar
certify rabbitmq-pika rabbitmq -- /usr/bin/python3 drivers/python/pika_driver.py

certify sqs-go sqs -- bin/drivers/sqs
certify sqs-consumer sqs -- node drivers/js/sqs/driver.js

go run ./scripts/results-table "${reports[@]}" >out/results/results.md
cp out/results/results.md docs/results.md
