"""A Service Bus client on azure-servicebus, with its AutoLockRenewer. Before 7.14, run it with --tls."""

import os
import sys
from contextlib import suppress

from azure.servicebus import AutoLockRenewer, ServiceBusClient, ServiceBusMessage, ServiceBusReceiver, __version__
from azure.servicebus.exceptions import ServiceBusError

import contract

AMQPS_PORT = 5671
PLAIN_SINCE = (7, 14)
WAIT = 2
BACKOFF = 1


def connect() -> ServiceBusClient:
    """Over TLS the SDK dials port 5671 whatever the endpoint says, unless it has a custom endpoint."""
    if "SKEWPROXY_CA_FILE" not in os.environ:
        if tuple(map(int, __version__.split(".")[:2])) < PLAIN_SINCE:
            raise contract.Unsupported(f"azure-servicebus {__version__} needs TLS; add --tls")
        return ServiceBusClient.from_connection_string(os.environ["SERVICEBUS_CONNECTION_STRING"])
    port = int(os.environ["SKEWPROXY_ADDR"].rpartition(":")[2])
    return ServiceBusClient.from_connection_string(
        # With a port in the endpoint, the SDK never learns when a session's lock ends.
        os.environ["SERVICEBUS_CONNECTION_STRING"].replace(f":{port}", "", 1),
        connection_verify=os.environ["SKEWPROXY_CA_FILE"],
        custom_endpoint_address=None if port == AMQPS_PORT else f"localhost:{port}",
    )


def produce(d: contract.Driver) -> None:
    with connect() as client:
        sender = client.get_queue_sender(d.entity)
        for id in d.ids():
            with suppress(ServiceBusError), d.call("publish", "send_messages", id):
                sender.send_messages(ServiceBusMessage(id, message_id=id))


def receive(d: contract.Driver, receiver: ServiceBusReceiver, done: set[str]) -> None:
    with d.call("poll", "receive_messages", wait=WAIT):
        messages = receiver.receive_messages(max_message_count=1, max_wait_time=WAIT)
    for message in messages:
        id = str(message)
        d.handle(id)
        if d.stopped.is_set():
            return
        with suppress(ServiceBusError), d.call("settle", "complete_message", id):
            receiver.complete_message(message)
            done.add(id)


def consume(d: contract.Driver) -> None:
    done: set[str] = set()
    session = d.options["session"] or None
    renewer = AutoLockRenewer(on_lock_renew_failure=lambda _, why: d.error("renew", why or "the lock has expired"))
    with connect() as client, renewer:
        while d.more(len(done)):
            try:
                with client.get_queue_receiver(d.entity, session_id=session, auto_lock_renewer=renewer) as receiver:
                    while d.more(len(done)):
                        receive(d, receiver, done)
            except ServiceBusError as error:
                print(error, file=sys.stderr)
                d.sleep(BACKOFF)


if __name__ == "__main__":
    contract.main("azure-servicebus", __version__, {"produce": produce, "consume": consume}, {"session": ""})
