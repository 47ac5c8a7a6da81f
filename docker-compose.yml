# skewproxy in front of each broker's own image. Start one profile at a time:
#   docker compose --profile kafka up
# Only skewproxy's ports are published, and only on loopback. See docs/containers.md.
name: skewproxy

x-skewproxy: &skewproxy
  build: .
  image: skewproxy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Time to wait for open deadlines and to write the reports.
  stop_grace_period: 90s
  volumes: ["./configs/compose:/scenarios:ro"]

x-sql: &sql
  # Set ACCEPT_EULA=Y once you have read the terms of the emulator and of SQL Server.
  ACCEPT_EULA: ${ACCEPT_EULA:-N}
  MSSQL_SA_PASSWORD: ${MSSQL_SA_PASSWORD:-Local-only-1433}

services:
  servicebus-proxy:
    <<: *skewproxy
    profiles: [servicebus]
    command: >-
      serve /scenarios/servicebus.yaml --control 0.0.0.0:8474 --no-token --out /out
      --listen 0.0.0.0:5672 --upstream servicebus:5672
    ports: ["127.0.0.1:8474:8474", "127.0.0.1:5672:5672"]
    depends_on: [servicebus]
  servicebus:
    profiles: [servicebus]
    image: mcr.microsoft.com/azure-messaging/servicebus-emulator:1.1.2
    environment:
      <<: *sql
      SQL_SERVER: sql
    volumes: ["./configs/compose/servicebus-emulator.json:/ServiceBus_Emulator/ConfigFiles/Config.json:ro"]
    depends_on: [sql]
  sql:
    profiles: [servicebus]
    image: mcr.microsoft.com/mssql/server:2022-latest
    environment: *sql

  kafka-proxy:
    <<: *skewproxy
    profiles: [kafka]
    command: >-
      serve /scenarios/kafka.yaml --control 0.0.0.0:8474 --no-token --out /out
      --listen 0.0.0.0:9092 --upstream kafka:9092
    ports: ["127.0.0.1:8474:8474", "127.0.0.1:9092:9092", "127.0.0.1:19093-19095:19093-19095"]
    depends_on:
      kafka: {condition: service_healthy}
  kafka:
    profiles: [kafka]
    image: apache/kafka:3.9.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 5s
      retries: 24

  azurite-proxy:
    <<: *skewproxy
    profiles: [azurite]
    command: >-
      serve /scenarios/azurite.yaml --control 0.0.0.0:8474 --no-token --out /out
      --listen blob=0.0.0.0:10000 --upstream blob=azurite:10000
      --listen queue=0.0.0.0:10001 --upstream queue=azurite:10001
    ports: ["127.0.0.1:8474:8474", "127.0.0.1:10000:10000", "127.0.0.1:10001:10001"]
    depends_on: [azurite]
  azurite:
    profiles: [azurite]
    image: mcr.microsoft.com/azure-storage/azurite:3.35.0
    command: >-
      azurite --blobHost 0.0.0.0 --queueHost 0.0.0.0
      --inMemoryPersistence --skipApiVersionCheck --disableTelemetry --disableProductStyleUrl

  rabbitmq-proxy:
    <<: *skewproxy
    profiles: [rabbitmq]
    command: >-
      serve /scenarios/rabbitmq.yaml --control 0.0.0.0:8474 --no-token --out /out
      --listen 0.0.0.0:5672 --upstream rabbitmq:5672
    ports: ["127.0.0.1:8474:8474", "127.0.0.1:5672:5672"]
    depends_on:
      rabbitmq: {condition: service_healthy}
  rabbitmq:
    profiles: [rabbitmq]
    image: rabbitmq:4.2
    healthcheck:
      # Not rabbitmq-diagnostics: run as root during start-up, it leaves a cookie that the broker can't read.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5672"]
      interval: 2s
      retries: 60

  sqs-proxy:
    <<: *skewproxy
    profiles: [sqs]
    command: >-
      serve /scenarios/sqs.yaml --control 0.0.0.0:8474 --no-token --out /out
      --listen 0.0.0.0:9324 --upstream moto:5000
    ports: ["127.0.0.1:8474:8474", "127.0.0.1:9324:9324"]
    depends_on: [moto]
  moto:
    profiles: [sqs]
    image: motoserver/moto:5.1.0
