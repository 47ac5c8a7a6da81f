"""A driver on confluent-kafka, which wraps librdkafka."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import confluent_kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

import contract
from kafka_transactions import Transactions

POLL = 0.2

OPTIONS = {
    "group": "skewproxy",
    "protocol": "",  # "consumer" is KIP-848
    "idempotent": "",
    "transactional": "false",
    "output": "",
    "in_flight": "",
    "flush": "",
    "forbidden": "",
    "compression": "",
    "timeout": "",
    "max_wait": "",
    "sasl": "",  # PLAIN or SCRAM-SHA-256
}


def without_empty(settings: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in settings.items() if value != ""}


def in_milliseconds(duration: str) -> int | str:
    return int(contract.milliseconds(duration)) if duration else ""


def producer_settings(d: contract.Driver) -> dict[str, object]:
    transactional = d.role == "transform" or d.options["transactional"] == "true"
    return without_empty(
        {
            "enable.idempotence": d.options["idempotent"],
            "compression.type": d.options["compression"],
            "transactional.id": "skewproxy-" + os.environ.get("SKEWPROXY_CLIENT", "0") if transactional else "",
            "socket.timeout.ms": in_milliseconds(d.options["timeout"]),
            "request.timeout.ms": in_milliseconds(d.options["timeout"]),
        }
    )


def consumer_settings(d: contract.Driver) -> dict[str, object]:
    return without_empty(
        {
            "auto.offset.reset": "earliest",
            "enable.auto.commit": "false",
            "group.protocol": d.options["protocol"],
            "socket.timeout.ms": in_milliseconds(d.options["timeout"]),
            "fetch.wait.max.ms": in_milliseconds(d.options["max_wait"]),
        }
    )


def changed(d: contract.Driver) -> dict[str, object]:
    producing = producer_settings(d) if d.role != "consume" else {}
    return producing | (consumer_settings(d) if d.role != "produce" else {})


def connection(d: contract.Driver) -> dict[str, Any]:
    config = {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], "error_cb": partial(d.error, "connect")}
    protocol = "plaintext"
    if ca := os.environ.get("SKEWPROXY_CA_FILE"):
        protocol, config["ssl.ca.location"] = "ssl", ca
    if mechanism := d.options["sasl"]:
        protocol = "sasl_" + protocol
        config |= {"sasl.mechanism": mechanism, "sasl.username": "skewproxy", "sasl.password": "skewproxy"}
    return config | {"security.protocol": protocol}


def new_producer(d: contract.Driver) -> Producer:
    return Producer(connection(d) | producer_settings(d))


def subscribe(d: contract.Driver) -> Consumer:
    consumer = Consumer(connection(d) | consumer_settings(d) | {"group.id": d.options["group"]})
    consumer.subscribe([d.entity])
    return consumer


def delivered(end: Callable[..., None], error: KafkaError | None, _message: object) -> None:
    end(error, "unknown")


def produce(d: contract.Driver) -> None:
    if d.options["transactional"] == "true":
        transactions = Transactions(d, partial(new_producer, d))
        for id in d.ids():
            transactions.publish(d.entity, id)
        return
    producer = new_producer(d)
    for id in d.ids():
        while d.options["in_flight"] and len(producer) >= int(d.options["in_flight"]) and not d.stopped.is_set():
            producer.poll(POLL)
        end = d.start("publish", "produce", id)
        try:
            producer.produce(d.entity, id, on_delivery=partial(delivered, end))
        except KafkaException as error:
            end(error)
        if id == "m1" and d.options["forbidden"]:
            with suppress(KafkaException):
                producer.produce(d.options["forbidden"], "x1")
        producer.poll(0)
    # The documented shutdown is a flush.
    with d.call("close", "flush"):
        while producer.flush(POLL) and not d.stopped.is_set():
            pass


def poll(d: contract.Driver, consumer: Consumer) -> tuple[Message, str] | None:
    """Returns the next message and its id, once the handler has worked on it."""
    message = consumer.poll(POLL)
    if message is None:
        return None
    if message.error():
        d.error("poll", message.error())
        return None
    id = message.value().decode()
    d.handle(id)
    return None if d.stopped.is_set() else (message, id)


def offset_after(message: Message) -> TopicPartition:
    return TopicPartition(message.topic(), message.partition(), message.offset() + 1)


def consume(d: contract.Driver) -> None:
    """Commits after each message. A commit that fails is made again, while the partition is still this member's."""
    consumer = subscribe(d)
    committed: set[str] = set()
    uncommitted: dict[int, list[tuple[Message, str]]] = {}
    while d.more(len(committed)):
        if handled := poll(d, consumer):
            uncommitted.setdefault(handled[0].partition(), []).append(handled)
        owned = {partition.partition for partition in consumer.assignment()}
        for partition in list(uncommitted):
            if partition not in owned:
                del uncommitted[partition]
            elif commit(d, consumer, *uncommitted[partition][-1]):
                committed.update(id for _, id in uncommitted.pop(partition))
    with d.call("close", "close"):
        consumer.close()


def commit(d: contract.Driver, consumer: Consumer, message: Message, id: str) -> bool:
    end = d.start("settle", "commit", id)
    try:
        error = consumer.commit(message=message, asynchronous=False)[0].error
    except KafkaException as raised:
        error = raised
    end(error, "unknown")
    return error is None


def transform(d: contract.Driver) -> None:
    consumer, transactions = subscribe(d), Transactions(d, partial(new_producer, d))
    output = d.options["output"] or d.entity + "-out"
    committed: set[str] = set()
    while d.more(len(committed)) and transactions.prepare():
        if handled := poll(d, consumer):
            message, id = handled
            consumed = [offset_after(message)], consumer.consumer_group_metadata()
            if transactions.publish(output, id, consumed) or transactions.prepare() and rewind(d, consumer, message):
                committed.add(id)
    with d.call("close", "close"):
        consumer.close()


def rewind(d: contract.Driver, consumer: Consumer, doubtful: Message) -> bool:
    """Goes back to the committed offset of a message's partition, and returns whether that covers the message."""
    while not d.stopped.is_set():
        owned = [partition for partition in consumer.assignment() if partition.partition == doubtful.partition()]
        if not owned:
            break
        try:
            position = consumer.committed(owned)[0]
            if position.offset < 0:
                position.offset = confluent_kafka.OFFSET_BEGINNING
            consumer.seek(position)
            return bool(position.offset > doubtful.offset())
        except KafkaException as error:
            d.error("poll", error)
            d.sleep(POLL)
    return False


if __name__ == "__main__":
    version = f"{confluent_kafka.__version__} (librdkafka {confluent_kafka.libversion()[0]})"
    roles = {"produce": produce, "consume": consume, "transform": transform}
    contract.main("confluent-kafka", version, roles, OPTIONS, changed)
