"""A driver on pika's BlockingConnection, which leaves reconnecting to the application."""

import os
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pika
from pika.exceptions import AMQPError

import contract

PREFETCH = 2
RECONNECT_SECONDS = 0.5


class Cancelled(Exception):
    """The broker cancelled the consumer."""


def parameters() -> pika.URLParameters:
    given = pika.URLParameters(os.environ["AMQP_URL"])
    if given.ssl_options:
        given.ssl_options = pika.SSLOptions(ssl.create_default_context(), given.host)
    return given


def reconnecting(d: contract.Driver, work: Callable[[Any], None]) -> None:
    """Runs work on the channel of one connection after another, until it succeeds."""
    while not d.stopped.is_set():
        connection = None
        try:
            connection = pika.BlockingConnection(parameters())
            channel = connection.channel()
            channel.queue_declare(d.entity, durable=True)
            work(channel)
            return
        except (AMQPError, Cancelled) as error:
            print("reconnecting:", repr(error), file=sys.stderr)
        finally:
            if connection:
                with suppress(AMQPError):
                    connection.close()
        d.sleep(RECONNECT_SECONDS)


def produce(d: contract.Driver) -> None:
    ids = d.ids()
    id = next(ids, None)

    def work(channel: pika.adapters.blocking_connection.BlockingChannel) -> None:
        nonlocal id
        channel.confirm_delivery()
        while id:
            properties = pika.BasicProperties(message_id=id, delivery_mode=2)
            with d.call("publish", "basic_publish", id):
                channel.basic_publish("", d.entity, id.encode(), properties, mandatory=True)
            id = next(ids, None)

    reconnecting(d, work)


def consume(d: contract.Driver) -> None:
    settled: set[str] = set()

    def work(channel: pika.adapters.blocking_connection.BlockingChannel) -> None:
        channel.basic_qos(prefetch_count=PREFETCH)
        for method, _, body in channel.consume(d.entity, inactivity_timeout=0.2):
            if method:
                id = body.decode()
                d.received(id)
                channel.connection.sleep(d.handler)  # unlike time.sleep, it keeps heartbeats going
                with d.call("settle", "basic_ack", id):
                    channel.basic_ack(method.delivery_tag)
                settled.add(id)
            if not d.more(len(settled)):
                return
        raise Cancelled

    reconnecting(d, work)


def settings(d: contract.Driver) -> dict[str, object]:
    added: dict[str, object] = {"reconnect after": f"{RECONNECT_SECONDS}s"}
    return added | {"prefetch_count": PREFETCH} if d.role == "consume" else added


if __name__ == "__main__":
    contract.main("pika", pika.__version__, {"produce": produce, "consume": consume}, settings=settings)
