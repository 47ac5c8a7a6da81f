summary: Visibility timeouts, receipts, failed polls and failed sends on Amazon SQS.
controls: [sqs/control-consume, sqs/control-produce]
cases:
  - scenario: sqs/dropped-delete
    grade: must
    reason: A copy of a message can survive its delete on a server that was unavailable, and be delivered again.
    expect: Skips the work if it likes, and deletes the message again.
    set: {visibility: 2s}
  - scenario: sqs/poison-message
    grade: should
    reason: A queue with no redrive policy delivers a failing message until its retention ends.
    expect: Reads the delivery count, and removes the message after a few tries.
    set: {visibility: 2s}
  - scenario: sqs/overlong-handler
    grade: should
    reason: A message becomes visible to others when its timeout ends, whether or not it is finished.
    expect: Extends the timeout while it works.
    set: {visibility: 6s}
  - scenario: sqs/failed-extension
    grade: should
    reason: Any request can meet a transient server error.
    expect: Tries the extension again while there is time.
    set: {visibility: 9s}
  - scenario: sqs/refused-extension
    grade: must
    reason: An extension is refused when the message has been deleted or has gone to another consumer.
    expect: Tells its caller, and goes on consuming.
    set: {visibility: 6s}
  - scenario: sqs/overlapping-handlers
    grade: should
    reason: An extension of a deleted message is a request that is paid for and refused, and a timer that is lost repeats it for ever.
    expect: Stops extending each message when it has deleted it.
  - scenario: sqs/idle-backlog
    grade: should
    reason: Nothing is pushed, and one receive takes at most 10 messages.
    expect: Polls again at once after a receive that brought messages.
  - scenario: sqs/failed-receive
    grade: must
    reason: An outage can outlast the SDK's retries.
    expect: Goes on polling after the error has reached it.
  - scenario: sqs/lost-receive
    grade: should
    reason: A gateway or a NAT can forget a connection without telling either end.
    expect: Times the receive out, and polls on a new connection.
  - scenario: sqs/throttled-receive
    grade: should
    reason: A client past its request quota is answered RequestThrottled.
    expect: Backs off, and resumes when the throttle ends.
  - scenario: sqs/lost-delete-reply
    grade: must
    reason: A connection can break after the service has acted.
    expect: Goes on consuming.
  - scenario: sqs/outage
    grade: should
    reason: A network can be down for longer than the SDK's retries last.
    expect: Goes on polling, and deletes the messages when they come back.
  - scenario: sqs/outage-during-recovery
    grade: should
    reason: A network that has just come back often fails again.
    expect: Survives the failed delete too, and finishes every message.
  - scenario: sqs/killed-mid-message
    grade: should
    reason: A process can die at any moment, and what it had received comes back after the visibility timeout.
    expect: Finishes every message after its restart.
  - scenario: sqs/paused-past-lock
    grade: should
    reason: A frozen container or a long collection can outlast the visibility timeout.
    expect: Goes on consuming, though its receipts are stale.
  - scenario: sqs/stopped-mid-message
    grade: should
    reason: Every deployment stops consumers that have messages in hand.
    expect: Finishes those messages or leaves them to come back, and loses none.
  - scenario: sqs/lost-send
    grade: must
    reason: An idle connection can be reset just as it is used again.
    expect: Sends again, or tells its caller.
  - scenario: sqs/refused-send
    grade: must
    reason: Credentials are rotated and permissions change while producers run.
    expect: Tells its caller that the message was not sent.
  - scenario: sqs/partial-send
    grade: must
    reason: A batch is answered with status 200 even when some of its entries fail.
    expect: Reads Failed, and sends those entries again or tells its caller.
  - scenario: sqs/partial-delete
    grade: must
    reason: A batch of deletes can fail in part too, and those messages come back.
    expect: Reads Failed, and does not report those messages as deleted.
    set: {visibility: 4s}
  - scenario: sqs/fifo-lost-reply
    grade: must
    reason: A FIFO queue drops a repeated send only if it has the same deduplication id.
    expect: Keeps the id when it retries.
