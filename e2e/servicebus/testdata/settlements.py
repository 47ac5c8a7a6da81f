"""Settles messages in every way, renews locks and uses a session. It exits with an error if any goes wrong."""

import os

from azure.servicebus import NEXT_AVAILABLE_SESSION, ServiceBusClient, ServiceBusMessage, ServiceBusSubQueue


def take(receiver, body):
    [message] = receiver.receive_messages(max_message_count=1, max_wait_time=30)
    assert str(message) == body, f"got {message}, want {body}"
    return message


with ServiceBusClient.from_connection_string(os.environ["SERVICEBUS_CONNECTION_STRING"]) as client:
    with client.get_queue_sender("orders") as sender:
        sender.send_messages([ServiceBusMessage(body) for body in ("abandoned", "deferred", "dead")])
    with client.get_queue_receiver("orders") as receiver:
        receiver.abandon_message(take(receiver, "abandoned"))
        again = take(receiver, "abandoned")
        assert again.delivery_count == 1
        before = again.locked_until_utc
        assert receiver.renew_message_lock(again) >= before
        receiver.complete_message(again)

        deferred = take(receiver, "deferred")
        receiver.defer_message(deferred)
        receiver.dead_letter_message(take(receiver, "dead"), reason="poison")
        receiver.complete_message(*receiver.receive_deferred_messages(deferred.sequence_number))
        assert receiver.peek_messages(10, sequence_number=1) == []
    with client.get_queue_receiver("orders", sub_queue=ServiceBusSubQueue.DEAD_LETTER) as receiver:
        dead = take(receiver, "dead")
        assert dead.dead_letter_reason == "poison"
        receiver.complete_message(dead)

    with client.get_queue_sender("carts") as sender:
        sender.send_messages(ServiceBusMessage("in a session", session_id="s1"))
    with client.get_queue_receiver("carts", session_id=NEXT_AVAILABLE_SESSION) as receiver:
        assert receiver.session.session_id == "s1"
        before = receiver.session.locked_until_utc
        assert receiver.session.renew_lock() >= before
        receiver.session.set_state("paid")
        assert receiver.session.get_state() == b"paid"
        receiver.complete_message(take(receiver, "in a session"))
print("all settled")
