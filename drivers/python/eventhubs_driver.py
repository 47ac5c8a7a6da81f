"""An Event Hubs client on azure-eventhub and its blob checkpoint store."""

import os
import threading
from contextlib import suppress
from typing import Any

from azure.core.exceptions import AzureError
from azure.eventhub import EventData, EventHubConsumerClient, EventHubProducerClient, PartitionContext, __version__
from azure.eventhub.exceptions import EventHubError
from azure.eventhub.extensions.checkpointstoreblob import BlobCheckpointStore

import contract

BACKOFF = 1
EARLIEST = "-1"
DEFAULT_EXPIRY = "3m"
# The SDK's name for each option.
SETTINGS = {
    "balance_interval": "load_balancing_interval",
    "ownership_expiry": "partition_ownership_expiration_interval",
}


def transport() -> dict[str, Any]:
    """Over TLS the SDK dials port 5671 whatever the endpoint says, unless it has a custom endpoint."""
    if "SKEWPROXY_CA_FILE" not in os.environ:
        return {}
    port = os.environ.get("SKEWPROXY_HUB_ADDR", os.environ["SKEWPROXY_ADDR"]).rpartition(":")[2]
    return {"connection_verify": os.environ["SKEWPROXY_CA_FILE"], "custom_endpoint_address": f"sb://localhost:{port}"}


def settings(d: contract.Driver) -> dict[str, float]:
    """The keyword arguments that the workload's options ask for."""
    given = {name: d.options[option] for option, name in SETTINGS.items() if d.options[option]}
    if given:  # or a short interval would shorten the expiry too, which the SDK derives from it
        given.setdefault(SETTINGS["ownership_expiry"], DEFAULT_EXPIRY)
    return {name: contract.milliseconds(text) / 1000 for name, text in given.items()}


def produce(d: contract.Driver) -> None:
    connection = os.environ["EVENTHUB_CONNECTION_STRING"]
    with EventHubProducerClient.from_connection_string(connection, eventhub_name=d.entity, **transport()) as producer:
        for id in d.ids():
            with suppress(EventHubError), d.call("publish", "send_batch", id):
                producer.send_batch([EventData(id)])


def checkpoint(d: contract.Driver, context: PartitionContext, event: EventData, id: str) -> bool:
    """Checkpoints an event however many tries that takes. It returns False if the driver is stopped first."""
    while not d.stopped.is_set():
        with suppress(AzureError), d.call("settle", "update_checkpoint", id):
            context.update_checkpoint(event)
            return True
        d.sleep(BACKOFF)
    return False


def consume(d: contract.Driver) -> None:
    done: set[str] = set()

    def on_event(context: PartitionContext, event: EventData) -> None:
        id = event.body_as_str()
        d.handle(id)
        if checkpoint(d, context, event, id):
            done.add(id)

    def close_when_done() -> None:
        while d.more(len(done)):
            d.sleep(0.1)
        consumer.close()

    store = BlobCheckpointStore.from_connection_string(
        os.environ["AZURE_STORAGE_CONNECTION_STRING"], d.options["container"] or d.entity
    )
    consumer = EventHubConsumerClient.from_connection_string(
        os.environ["EVENTHUB_CONNECTION_STRING"],
        "$Default",
        eventhub_name=d.entity,
        checkpoint_store=store,
        **settings(d),
        **transport(),
    )
    threading.Thread(target=close_when_done, daemon=True).start()
    consumer.receive(on_event, on_error=lambda _, error: d.error("poll", error), starting_position=EARLIEST)


if __name__ == "__main__":
    options = {"balance_interval": "", "ownership_expiry": "", "container": ""}
    contract.main("azure-eventhub", __version__, {"produce": produce, "consume": consume}, options, settings)
