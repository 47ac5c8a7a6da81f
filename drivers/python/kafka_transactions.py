"""Transactions on confluent-kafka, with the handling of errors that its documentation gives."""

from collections.abc import Callable
from functools import partial
from typing import Any

from confluent_kafka import KafkaException, Producer, TopicPartition

import contract

BACKOFF = 0.5


class Transactions:
    """Repeats a call whose error is retriable, aborts after any other, and makes a new producer if that fails."""

    def __init__(self, d: contract.Driver, new_producer: Callable[[], Producer]) -> None:
        self._d = d
        self._new_producer = new_producer
        self._producer: Any = None

    def prepare(self) -> bool:
        """Makes the producer if there is none, which ends any earlier one's transaction. Returns False at the stop."""
        while self._producer is None and not self._d.stopped.is_set():
            producer = self._new_producer()
            try:
                self._call("init_transactions", None, producer.init_transactions)
                self._producer = producer
            except KafkaException:
                self._d.sleep(BACKOFF)
        return self._producer is not None

    def publish(self, topic: str, id: str, consumed: tuple[list[TopicPartition], object] | None = None) -> bool:
        """Publishes a message in a transaction, and returns whether that is known to be committed.

        consumed is the offsets that the transaction commits too, and their group's metadata.
        """
        if not self.prepare():
            return False
        producer, end = self._producer, self._d.start("publish", "produce", id)
        try:
            producer.begin_transaction()
            producer.produce(topic, id)
            if consumed:
                send_offsets = partial(producer.send_offsets_to_transaction, *consumed)
                self._call("send_offsets_to_transaction", None, send_offsets)
            self._call("commit_transaction", id, producer.commit_transaction)
        except KafkaException as error:
            end(error, "failed" if self._abort() else "unknown")
            return False
        end()
        return True

    def _abort(self) -> bool:
        try:
            self._call("abort_transaction", None, self._producer.abort_transaction)
        except KafkaException:
            self._producer = None
        return self._producer is not None

    def _call(self, name: str, id: str | None, call: Callable[[], None]) -> None:
        while True:
            end = self._d.start("transact", name, id)
            try:
                call()
            except KafkaException as error:
                end(error, "unknown")
                if not error.args[0].retriable() or self._d.stopped.is_set():
                    raise
                self._d.sleep(BACKOFF)
            else:
                end()
                return
