"""Consumes a queue that it expects someone else to have declared."""

import os

from kombu import Connection, Queue

with Connection(os.environ["AMQP_URL"]) as connection:
    with connection.Consumer(Queue("orders", no_declare=True), on_message=lambda message: message.ack()):
        while True:
            connection.drain_events()
