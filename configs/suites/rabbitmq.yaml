summary: What a RabbitMQ client meets when nodes restart, queues fill up and networks fail.
controls: [rabbitmq/control-consume, rabbitmq/control-produce]
cases:
  - scenario: rabbitmq/consumer-cancelled
    grade: should
    reason: RabbitMQ cancels a consumer with basic.cancel when its queue is deleted or its node fails. The channel stays open, so nothing else shows that deliveries have stopped.
    expect: The client announces consumer_cancel_notify, and subscribes again.
  - scenario: rabbitmq/channel-closed
    grade: should
    reason: A soft error, such as a consumer timeout, closes the channel and leaves the connection open. A client that watches only the connection never notices.
    expect: The client opens a new channel and subscribes again.
  - scenario: rabbitmq/forced-close
    grade: should
    reason: A node that is stopped or put into maintenance closes its connections with CONNECTION_FORCED. The close is orderly, so it is easily taken for a wanted one.
    expect: The client connects and subscribes again.
  - scenario: rabbitmq/queue-unavailable
    grade: should
    reason: While the node of a durable classic queue is down, the other nodes answer NOT_FOUND for it. So a recovery can itself fail.
    expect: The client keeps trying until it has subscribed.
  - scenario: rabbitmq/silent-connection
    grade: should
    reason: A firewall or a dead host ends a connection without a packet. Only missed heartbeats reveal it.
    expect: The client keeps heartbeats on, and reconnects when they stop.
  - scenario: rabbitmq/queue-deleted
    grade: should
    reason: A deployment deletes a queue to change its arguments, and for a moment there is none to subscribe to.
    expect: The client survives the refusal, and subscribes again.
  - scenario: rabbitmq/silent-outage
    grade: should
    reason: The network that swallowed a connection is seldom back by the first attempt to replace it.
    expect: The client keeps trying, and restores its consumer on the new connection.
  - scenario: rabbitmq/outage
    grade: should
    reason: A node's restart takes longer than a few quick attempts to reconnect.
    expect: The client keeps trying, and consumes again.
  - scenario: rabbitmq/outage-during-recovery
    grade: should
    reason: In a rolling restart, the node that a client has moved to goes down next.
    expect: The client starts its recovery over, and consumes again.
  - scenario: rabbitmq/killed-mid-message
    grade: should
    reason: A process can die at any moment. RabbitMQ requeues only what awaits an acknowledgement.
    expect: The client acknowledges by hand, and finishes every message after its restart.
  - scenario: rabbitmq/paused-past-lock
    grade: should
    reason: A frozen container or a long collection can outlast the consumer timeout.
    expect: The client opens a new channel, and finishes the messages when they come again.
  - scenario: rabbitmq/stopped-mid-message
    grade: should
    reason: Every deployment stops consumers that have prefetched messages.
    expect: The client finishes those messages or leaves them to the broker, and loses none.
  - scenario: rabbitmq/reconnect-storm
    grade: should
    reason: A node that is starting accepts connections before its virtual hosts are up, and every client that it dropped comes back at once.
    expect: The client waits between attempts, and consumes again.
  - scenario: rabbitmq/consumer-timeout
    grade: should
    reason: The consumer timeout runs from delivery, not from when a handler starts. With no prefetch limit a whole backlog is delivered at once, and times out in the client's buffer.
    expect: The client limits its prefetch to what it can acknowledge in time.
  - scenario: rabbitmq/stale-delivery-tag
    grade: must
    reason: Delivery tags are valid only on the channel that they came by, and start again from 1 on the next. An old tag acknowledges another message, or closes the channel.
    expect: The client does not acknowledge a message whose channel has closed.
  - scenario: rabbitmq/duplicate-delivery
    grade: must
    reason: Delivery is at least once. Every delivery takes a place in the prefetch until it is acknowledged, whether or not the client has seen the message before.
    expect: The client acknowledges both copies.
  - scenario: rabbitmq/dropped-ack
    grade: should
    reason: An ack gets no answer, so a client can't know that one was lost. The broker takes the message back and delivers it again.
    expect: The client recovers its channel, and acknowledges the message again.
  - scenario: rabbitmq/nacked-publish
    grade: must
    reason: A queue at its length limit, or one whose process fails, makes the broker answer basic.nack. The message is not stored.
    expect: The client sends the message again, or tells its caller.
  - scenario: rabbitmq/returned-publish
    grade: should
    reason: A message that reaches no queue is confirmed all the same. Only a mandatory one is returned first.
    expect: The client publishes as mandatory, and treats a return as a failure.
  - scenario: rabbitmq/lost-confirm
    grade: should
    reason: RabbitMQ promises no time for a confirm. A quorum queue that has lost its majority gives none, while the connection stays healthy.
    expect: The call ends in bounded time, by a retry or an error.
  - scenario: rabbitmq/closed-before-confirm
    grade: must
    reason: A channel that closes sends none of its pending confirms. Publishing to a missing exchange is enough to cause that.
    expect: Every call that waits for a confirm ends, by a retry or an error.
  - scenario: rabbitmq/confirm-gap
    grade: should
    reason: Confirms can come in another order than their publishes, so a connection can end with an earlier message unconfirmed and a later one confirmed.
    expect: The client sends the unconfirmed message again, or tells its caller.
  - scenario: rabbitmq/producer-outage
    grade: should
    reason: A node can go down with a publish on its way, and refuses connections until it is back.
    expect: The client sends the message again or tells its caller, and goes on publishing.
  - scenario: rabbitmq/resource-alarm
    grade: should
    reason: During a memory or disk alarm RabbitMQ sends connection.blocked and stops reading. All that the client has written is still taken afterwards.
    expect: The client waits, or tells its caller. It does not pile up copies unasked.
