"""A driver on aiokafka."""

import asyncio
import os
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import aiokafka
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

import contract

POLL_MS = 200
BACKOFF = 0.5

OPTIONS = {"group": "skewproxy", "idempotent": "false", "in_flight": "", "flush": "", "forbidden": "", "sasl": ""}


def changed(d: contract.Driver) -> dict[str, object]:
    if d.role == "consume":
        return {"auto_offset_reset": "earliest", "enable_auto_commit": False}
    return {"enable_idempotence": True} if d.options["idempotent"] == "true" else {}


def settings(d: contract.Driver) -> dict[str, Any]:
    config = changed(d) | {"bootstrap_servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"]}
    protocol = "PLAINTEXT"
    if ca := os.environ.get("SKEWPROXY_CA_FILE"):
        protocol, config["ssl_context"] = "SSL", ssl.create_default_context(cafile=ca)
    if mechanism := d.options["sasl"]:
        protocol = "SASL_" + protocol
        config |= {"sasl_mechanism": mechanism, "sasl_plain_username": "skewproxy", "sasl_plain_password": "skewproxy"}
    return config | {"security_protocol": protocol}


async def started(d: contract.Driver, new: Callable[[], AIOKafkaProducer | AIOKafkaConsumer]) -> Any:  # noqa: ANN401
    """Returns a client that has started. The SDK does not try its first connection again."""
    while True:
        client = new()
        try:
            await client.start()
            return client
        except KafkaError as error:
            d.error("connect", error)
            await client.stop()
            if d.stopped.is_set():
                raise
            await asyncio.sleep(BACKOFF)


def delivered(end: Callable[..., None], slots: asyncio.Semaphore, result: "asyncio.Future[object]") -> None:
    end("cancelled" if result.cancelled() else result.exception(), "unknown")
    slots.release()


async def produce(d: contract.Driver) -> None:
    producer = await started(d, lambda: AIOKafkaProducer(**settings(d)))
    slots = asyncio.Semaphore(int(d.options["in_flight"] or sys.maxsize))
    ids = d.ids()
    while id := await asyncio.to_thread(next, ids, ""):
        await slots.acquire()
        end = d.start("publish", "send", id)
        try:
            (await producer.send(d.entity, id.encode())).add_done_callback(partial(delivered, end, slots))
        except KafkaError as error:
            end(error)
            slots.release()
        if id == "m1" and d.options["forbidden"]:
            with suppress(KafkaError, TimeoutError):
                await asyncio.wait_for(producer.send_and_wait(d.options["forbidden"], b"x1"), 2)
    if d.options["flush"] != "close":
        await producer.flush()
    with d.call("close", "stop"):
        await producer.stop()


async def consume(d: contract.Driver) -> None:
    """Commits after each message. A commit that fails is made again, while the partition is still this member's."""
    consumer = await started(d, lambda: AIOKafkaConsumer(d.entity, group_id=d.options["group"], **settings(d)))
    committed: set[str] = set()
    uncommitted: dict[TopicPartition, list[ConsumerRecord]] = {}
    while d.more(len(committed)):
        for partition, records in (await poll(d, consumer)).items():
            await asyncio.to_thread(d.handle, records[0].value.decode())
            if not d.stopped.is_set():
                uncommitted.setdefault(partition, []).extend(records)
        for partition in list(uncommitted):
            if partition not in consumer.assignment():
                del uncommitted[partition]
            elif await commit(d, consumer, partition, uncommitted[partition][-1]):
                committed.update(record.value.decode() for record in uncommitted.pop(partition))
    with d.call("close", "stop"):
        await consumer.stop()


async def poll(d: contract.Driver, consumer: AIOKafkaConsumer) -> dict[TopicPartition, list[ConsumerRecord]]:
    try:
        return dict(await consumer.getmany(timeout_ms=POLL_MS, max_records=1))
    except KafkaError as error:
        d.error("poll", error)
        await asyncio.sleep(BACKOFF)
        return {}


async def commit(
    d: contract.Driver, consumer: AIOKafkaConsumer, partition: TopicPartition, record: ConsumerRecord
) -> bool:
    end = d.start("settle", "commit", record.value.decode())
    try:
        await consumer.commit({partition: record.offset + 1})
    except KafkaError as error:
        end(error, "unknown")
        return False
    end()
    return True


if __name__ == "__main__":
    roles: dict[str, Callable[[contract.Driver], None]] = {
        "produce": lambda d: asyncio.run(produce(d)),
        "consume": lambda d: asyncio.run(consume(d)),
    }
    contract.main("aiokafka", aiokafka.__version__, roles, OPTIONS, changed)
