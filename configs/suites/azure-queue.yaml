summary: Visibility timeouts, receipts, failed polls and sends, outages and restarts on Azure Storage queues.
controls: [azure-queue/control-consume, azure-queue/control-produce]
cases:
  - scenario: azure-queue/dropped-delete
    grade: must
    reason: Delivery is at least once, so a message can come back after its work is done.
    expect: Skips the work if it likes, and deletes the message again.
    set: {visibility: 2s}
  - scenario: azure-queue/slow-delete
    grade: should
    reason: Deletes slow down under load. A pop receipt holds only until the message is dequeued again.
    expect: Deletes promptly and side by side, extends what waits, or receives less.
    set: {visibility: 3s}
  - scenario: azure-queue/poison-message
    grade: should
    reason: The service never moves a message aside by itself; it only counts the dequeues.
    expect: Reads the delivery count, and removes the message after a few tries.
    set: {visibility: 2s}
  - scenario: azure-queue/overlong-handler
    grade: should
    reason: A message becomes visible when its timeout ends, and each update replaces its pop receipt.
    expect: Extends the timeout while it works, and keeps the newest receipt.
    set: {visibility: 6s}
  - scenario: azure-queue/visibility-skew
    grade: should
    reason: The time at which a message becomes visible is given by the service's clock, and the client's may differ.
    expect: Times its extensions by elapsed time.
    set: {visibility: 6s}
  - scenario: azure-queue/failed-extension
    grade: should
    reason: Any request can meet a transient server error.
    expect: Tries the extension again while there is time.
    set: {visibility: 9s}
  - scenario: azure-queue/refused-extension
    grade: must
    reason: An extension is refused when the message has been deleted or has gone to another consumer.
    expect: Tells its caller, and goes on consuming.
    set: {visibility: 6s}
  - scenario: azure-queue/idle-backlog
    grade: should
    reason: Nothing is pushed, and one receive takes at most 32 messages.
    expect: Polls again at once after a receive that brought messages.
  - scenario: azure-queue/failed-receive
    grade: must
    reason: An outage can outlast the SDK's retries.
    expect: Goes on polling after the error has reached it.
  - scenario: azure-queue/lost-receive
    grade: should
    reason: A gateway or a NAT can forget a connection without telling either end.
    expect: Times the receive out, and polls on a new connection.
  - scenario: azure-queue/throttled-receive
    grade: should
    reason: A queue past its scalability target answers 503 ServerBusy, and clients are asked to back off.
    expect: Backs off, and resumes when the throttle ends.
  - scenario: azure-queue/lost-delete-reply
    grade: must
    reason: When the answer to a delete is lost, the retry draws 404 MessageNotFound, which is harmless.
    expect: Goes on consuming.
  - scenario: azure-queue/lost-send
    grade: must
    reason: An idle connection can be reset just as it is used again.
    expect: Sends again, or tells its caller.
  - scenario: azure-queue/refused-send
    grade: must
    reason: Credentials are rotated and permissions change while producers run.
    expect: Tells its caller that the message was not sent.
  - scenario: azure-queue/outage
    grade: must
    reason: The service or the network can be away for longer than the SDK's retries last.
    expect: Polls again when it is back, and finishes every message.
    set: {visibility: 4s}
  - scenario: azure-queue/outage-during-recovery
    grade: must
    reason: A service that has just come back can fail again.
    expect: Recovers from the second failure as from the first.
    set: {visibility: 4s}
  - scenario: azure-queue/killed-mid-message
    grade: must
    reason: A process can die at any point, and the messages that it held then become visible again.
    expect: Finishes them after its restart.
    set: {visibility: 4s}
  - scenario: azure-queue/paused-past-lock
    grade: should
    reason: A process can be frozen while its visibility timeouts run out.
    expect: Finishes every message once it runs again.
    set: {visibility: 4s}
  - scenario: azure-queue/stopped-mid-message
    grade: should
    reason: A deployment stops a process that has messages in hand.
    expect: Exits in time, and finishes what is left after its restart.
    set: {visibility: 4s}
