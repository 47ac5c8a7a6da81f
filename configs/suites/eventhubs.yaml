summary: An Event Hubs producer, and a consumer with a blob checkpoint store, under trouble from both services.
controls: [eventhubs/control-produce, eventhubs/control-consume]
cases:
  - scenario: eventhubs/send-busy
    grade: must
    reason: A namespace that is over its throughput units refuses sends with server-busy, which Event Hubs documents as transient.
    expect: It sends the event again after a wait, or tells its caller that the send failed.
  - scenario: eventhubs/send-unanswered
    grade: should
    reason: A node can fail between storing an event and acknowledging it, while the connection stays up.
    expect: The send ends within a time limit, with a retry or an error.
  - scenario: eventhubs/sender-detached
    grade: must
    reason: The service detaches links when they idle and when it is upgraded. In AMQP a transfer that was never settled has no known outcome.
    expect: It opens a new link and sends the event again, or tells its caller.
  - scenario: eventhubs/send-reset
    grade: must
    reason: Gateways and load balancers reset connections, and what was in flight has no known outcome.
    expect: It connects again and sends the event again, or tells its caller.
  - scenario: eventhubs/receiver-detached
    grade: must
    reason: The service detaches receivers when a partition moves to another node, and expects them to attach again.
    expect: It opens the partition again, from where it had got to.
  - scenario: eventhubs/receive-reset
    grade: must
    reason: A reset ends every link and token of the connection at once.
    expect: It connects, authorises and opens the partition again, and reads the rest.
  - scenario: eventhubs/attach-busy
    grade: must
    reason: A busy service may refuse a new link, and documents the error as transient.
    expect: It tries again, and does not go on owning a partition that it never reads.
  - scenario: eventhubs/properties-busy
    grade: should
    reason: Management requests are throttled too, and a consumer can't start without the list of partitions.
    expect: It asks again.
  - scenario: eventhubs/checkpoint-busy
    grade: should
    reason: A checkpoint for each event soon passes the limits of a storage account, which documents 503 ServerBusy as a reason to back off and retry.
    expect: It retries or reports the checkpoint, and goes on reading.
  - scenario: eventhubs/store-outage
    grade: should
    reason: Storage can fail for longer than an SDK's retries last, and documents its 500s as transient.
    expect: The balancing loop goes on, or is started again, and claims every partition.
    set: {interval: 1s}
  - scenario: eventhubs/claim-unanswered
    grade: should
    reason: The retry of a conditional write that had succeeded is refused with 412, so a consumer may own a partition that it thinks it has lost.
    expect: It learns the truth from the next listing, and goes on to own every partition.
    set: {interval: 1s}
  - scenario: eventhubs/clock-ahead
    grade: should
    reason: Consumers judge whether ownership has expired by comparing the store's Last-Modified with their own clock.
    expect: With a clock 20 seconds ahead it takes only its share, and the shares stay put.
    set: {interval: 1s}
  - scenario: eventhubs/etag-fight
    grade: should
    reason: Each renewal changes the ETag of an ownership record. A newcomer on a slow link that renews before it steals can lose that race in every round.
    expect: It claims the new partition first, and the two consumers come to two partitions each.
    set: {interval: 1s}
  - scenario: eventhubs/first-claim
    grade: should
    reason: Two consumers that start together both find no ownership blob, and only a condition on the write lets the store refuse one.
    expect: It creates the blob with If-None-Match, so that one claim wins.
    set: {interval: 1s}
  - scenario: eventhubs/send-outage
    grade: should
    reason: A failover takes a namespace away for some seconds.
    expect: It sends the event again, or tells its caller, and later events are stored.
  - scenario: eventhubs/outage
    grade: must
    reason: Service updates and failovers end every connection, and the service documents connection errors as transient.
    expect: It connects again once the namespace is back, and reads the rest.
  - scenario: eventhubs/outage-during-recovery
    grade: should
    reason: A namespace that has just come back can fail again, while the consumer is half way through its recovery.
    expect: It starts its recovery again, and reads the rest.
  - scenario: eventhubs/killed-mid-message
    grade: should
    reason: Processes crash, and leave their ownership records behind.
    expect: The next process takes the partition over, and reads the rest.
  - scenario: eventhubs/paused-past-lock
    grade: should
    reason: A long garbage collection or a suspended machine can outlast ownership.
    expect: It claims the partition again, and reads the rest.
  - scenario: eventhubs/stopped-mid-message
    grade: should
    reason: Every deployment stops a consumer that is at work.
    expect: The next process takes the partition over, and reads the rest.
