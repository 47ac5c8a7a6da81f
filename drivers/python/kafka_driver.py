"""A driver on confluent-kafka, which wraps librdkafka."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import confluent_kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

import contract

OPTIONS = {"group": "skewproxy", "idempotent": "true", "compression": "none", "timeout": "3s", "max_wait": "500ms"}


def settings(d: contract.Driver) -> dict[str, object]:
    return {
        "bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"],
        "socket.timeout.ms": int(contract.milliseconds(d.options["timeout"])),
        "reconnect.backoff.max.ms": 1000,
        "error_cb": partial(d.error, "connect"),
    }


def delivered(end: Callable[..., None], error: KafkaError | None, _message: object) -> None:
    end(error, "unknown")


def produce(d: contract.Driver) -> None:
    config = {
        "enable.idempotence": d.options["idempotent"],
        "compression.type": d.options["compression"],
        "request.timeout.ms": int(contract.milliseconds(d.options["timeout"])),
        "sticky.partitioning.linger.ms": 0,
    }
    if d.options["idempotent"] != "true":
        config["max.in.flight"] = 1
    producer = Producer(settings(d) | config)
    for id in d.ids():
        producer.produce(d.entity, id, on_delivery=partial(delivered, d.start("publish", "produce", id)))
        producer.poll(0)
    while producer.flush(0.2) and not d.stopped.is_set():
        pass


def consume(d: contract.Driver) -> None:
    config = {
        "group.id": d.options["group"],
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "session.timeout.ms": 6000,
        "heartbeat.interval.ms": 500,
        "fetch.wait.max.ms": int(contract.milliseconds(d.options["max_wait"])),
    }
    consumer = Consumer(settings(d) | config)
    consumer.subscribe([d.entity])
    handled: set[str] = set()
    while d.more(len(handled)):
        message = consumer.poll(0.2)
        if message is None:
            continue
        if message.error():
            d.error("poll", message.error())
            continue
        id = message.value().decode()
        d.handle(id)
        handled.add(id)
        with suppress(KafkaException), d.call("settle", "commit", id):
            for partition in consumer.commit(message, asynchronous=False):
                if partition.error:
                    raise KafkaException(partition.error)
    with d.call("close", "close"):
        consumer.close()


if __name__ == "__main__":
    version = f"{confluent_kafka.version()[0]} (librdkafka {confluent_kafka.libversion()[0]})"
    contract.main("confluent-kafka", version, {"produce": produce, "consume": consume}, OPTIONS)
