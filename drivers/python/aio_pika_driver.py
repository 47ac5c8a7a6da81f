"""A driver on aio-pika's robust connection, which reconnects and subscribes again by itself."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage, AbstractQueue
from yarl import URL

import contract

PREFETCH = 2
CLOSE_SECONDS = 2

Work = Callable[[contract.Driver, AbstractChannel, AbstractQueue], Awaitable[None]]


async def produce(d: contract.Driver, channel: AbstractChannel, queue: AbstractQueue) -> None:
    ids = d.ids()
    while id := await asyncio.to_thread(next, ids, ""):
        message = aio_pika.Message(id.encode(), message_id=id, delivery_mode=aio_pika.DeliveryMode.PERSISTENT)
        with suppress(Exception), d.call("publish", "publish", id):
            await channel.default_exchange.publish(message, queue.name)


async def consume(d: contract.Driver, channel: AbstractChannel, queue: AbstractQueue) -> None:
    settled: set[str] = set()
    finished = asyncio.Event()

    async def on_message(message: AbstractIncomingMessage) -> None:
        id = message.body.decode()
        d.received(id)
        await asyncio.sleep(d.handler)
        with suppress(Exception), d.call("settle", "ack", id):
            await message.ack()
            settled.add(id)
        if not d.more(len(settled)):
            finished.set()

    await channel.set_qos(prefetch_count=PREFETCH)
    await queue.consume(on_message)
    await finished.wait()


async def connected(d: contract.Driver, work: Work) -> None:
    url = URL(os.environ["AMQP_URL"])
    if d.options["heartbeat"]:
        url = url.update_query(heartbeat=d.options["heartbeat"])
    connection = await aio_pika.connect_robust(url)
    channel = await connection.channel(on_return_raises=d.role == "produce")
    working = asyncio.ensure_future(work(d, channel, await channel.declare_queue(d.entity, durable=True)))
    while not working.done() and not d.stopped.is_set():
        await asyncio.wait([working], timeout=0.1)
    if working.done():
        working.result()
    with suppress(Exception):
        await asyncio.wait_for(connection.close(), CLOSE_SECONDS)


def role(work: Work) -> Callable[[contract.Driver], None]:
    return lambda d: asyncio.run(connected(d, work))


def settings(d: contract.Driver) -> dict[str, object]:
    changed: dict[str, object] = {"prefetch_count": PREFETCH} if d.role == "consume" else {"on_return_raises": True}
    return changed | {"heartbeat": d.options["heartbeat"]} if d.options["heartbeat"] else changed


if __name__ == "__main__":
    roles = {"produce": role(produce), "consume": role(consume)}
    contract.main("aio-pika", aio_pika.__version__, roles, {"heartbeat": ""}, settings)
