summary: Throttles, lost responses, moving leaders and rebalances, for a Kafka producer and group consumer.
controls: [kafka/control-consume, kafka/control-produce]
cases:
  - scenario: kafka/marginal-throttle
    grade: must
    reason: >-
      A client just over its quota is throttled for a millisecond or so, over and over. Under KIP-219 it waits that long and
      then sends again.
    expect: It sends the next Fetch after every one of 15,000 throttles.
    set: {limit: 150s} # it ends by count, in about half a minute, unless other cases crowd it
  - scenario: kafka/long-throttle
    grade: must
    reason: A broker answers a client far over its quota at once, and then mutes the connection for the throttle time (KIP-219).
    expect: It fetches again when the throttle is over. Sending earlier is only a warning.
  - scenario: kafka/negative-throttle
    grade: should
    reason: throttle_time_ms is a signed integer, and the protocol gives a negative value no meaning.
    expect: It takes the value as no throttle, and fetches on.
  - scenario: kafka/throttled-producer
    grade: must
    reason: A broker stores the batch that breaks a quota, and then mutes the connection for the throttle time (KIP-219).
    expect: It goes on publishing afterwards, and loses nothing. Sending earlier is only a warning.
  - scenario: kafka/lost-produce-response
    grade: should
    reason: >-
      A load balancer or a NAT loses a response. Without idempotence, one request in flight per connection is Kafka's documented
      way to keep retries from reordering records.
    expect: It times out, retries on a new connection, and has sent nothing newer meanwhile. A second copy is only a warning.
    set: {limit: 30s}
  - scenario: kafka/idempotent-retry
    grade: must
    reason: A broker restarts between storing a batch and answering. An idempotent producer's retries write no duplicates (KIP-98).
    expect: It sends the batch again with the same producer id, epoch and sequence, or tells its caller that it failed.
  - scenario: kafka/timed-out-produce
    grade: must
    reason: With acks=all, a slow follower makes the leader answer REQUEST_TIMED_OUT for a batch that it has stored. The error is retriable.
    expect: It retries with the same sequence, or tells its caller that it failed.
  - scenario: kafka/refused-produce
    grade: must
    reason: During a rolling restart a partition falls below min.insync.replicas. NOT_ENOUGH_REPLICAS is retriable.
    expect: It retries in order, or tells its caller that it failed.
  - scenario: kafka/leader-election
    grade: should
    reason: A new topic, or one whose leader has just died, is listed with LEADER_NOT_AVAILABLE. The error is retriable.
    expect: It asks for the metadata again, and publishes.
  - scenario: kafka/moved-producer-leader
    grade: must
    reason: Leaders move at every restart and reassignment. On NOT_LEADER_OR_FOLLOWER the protocol guide has a client refresh its metadata and retry.
    expect: It finds the new leader, and each record is stored once and in order.
  - scenario: kafka/moved-leader
    grade: must
    reason: A consumer meets the same move, and a new leader epoch with it (KIP-320).
    expect: It finds the new leader, and goes on from the same offset.
  - scenario: kafka/moved-coordinator
    grade: must
    reason: A group's coordinator moves with the leader of its offsets partition. NOT_COORDINATOR is retriable.
    expect: It finds the new coordinator, and stays in the group or joins again.
  - scenario: kafka/forced-rejoin
    grade: must
    reason: A member that misses a rebalance, as after a long pause, is told ILLEGAL_GENERATION and has to join again.
    expect: It joins again and goes on consuming.
  - scenario: kafka/lost-commit
    grade: should
    reason: After an unclean election of the offsets partition's leader, a group's committed offsets go back.
    expect: After the rebalance it goes on, from the old offset or from its own, and skips nothing.
  - scenario: kafka/refused-commit
    grade: must
    reason: A commit that crosses a rebalance is refused with REBALANCE_IN_PROGRESS.
    expect: It stays in the group or joins again, and skips nothing.
  - scenario: kafka/no-coordinator
    grade: must
    reason: A new cluster makes its offsets topic at the first FindCoordinator, and answers the retriable COORDINATOR_NOT_AVAILABLE meanwhile.
    expect: It asks again, joins and consumes.
  - scenario: kafka/reset-fetch
    grade: must
    reason: A broker dies, or a firewall resets the connection. On a socket error the protocol guide has a client refresh its metadata and retry.
    expect: It connects again, and fetches from the same offset.
  - scenario: kafka/lost-fetch-response
    grade: should
    reason: A NAT forgets a connection without resetting it, so only the client's own timeout ends the wait.
    expect: It gives up on the connection within 20 s, and fetches on a new one.
    set: {timeout: 20s}
