summary: Throttles, lost responses, moving leaders, rebalances and outages, for a Kafka producer and group consumer.
controls: [kafka/control-consume, kafka/control-produce]
cases:
  - scenario: kafka/marginal-throttle
    grade: must
    reason: >-
      A client just over its quota is throttled for a millisecond or so, over and over. Under KIP-219 it waits that long and
      then sends again.
    expect: It sends the next Fetch after every one of 15,000 throttles, and then consumes a new message.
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
    reason: A member that misses a rebalance, as after a long pause, is told ILLEGAL_GENERATION, or FENCED_MEMBER_EPOCH under KIP-848.
    expect: It joins again and goes on consuming.
  - scenario: kafka/lost-commit
    grade: should
    reason: After an unclean election of the offsets partition's leader, a group's committed offsets go back.
    expect: After the rebalance it goes on, from the old offset or from its own, and skips nothing.
  - scenario: kafka/refused-commit
    grade: must
    reason: A commit that crosses a rebalance is refused with REBALANCE_IN_PROGRESS, or with STALE_MEMBER_EPOCH under KIP-848.
    expect: It stays in the group or joins again, skips nothing, and goes on consuming.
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
    expect: Its own timeout ends the wait, and it fetches the same records on a new connection.
  - scenario: kafka/outage
    grade: must
    reason: A broker restarts, or the network to it fails. On a socket error the protocol guide has a client refresh its metadata and retry.
    expect: It connects again when the broker is back, and finishes its backlog and what arrives later.
  - scenario: kafka/outage-during-recovery
    grade: must
    reason: A broker that has crashed often crashes again under the load of its returning clients.
    expect: It recovers from the second outage as from the first.
  - scenario: kafka/producer-outage
    grade: must
    reason: A producer meets the same outage, with a batch on its way.
    expect: It stores each message or tells its caller that it failed, and publishes again afterwards.
  - scenario: kafka/rolling-restart
    grade: must
    reason: An upgrade restarts each broker in turn, and one of them is the group's coordinator.
    expect: It reads every partition again after the last restart.
  - scenario: kafka/leaderless-partition
    grade: should
    reason: A partition whose last in-sync replica is down has no leader, while the rest of its topic works.
    expect: It does not rebalance again and again, and has read every partition once that one has a leader.
  - scenario: kafka/returning-leader
    grade: should
    reason: When that replica is back, only Metadata shows it. A client's periodic refresh may be minutes away.
    expect: It keeps asking for the leader, and reads the partition soon after it has one.
  - scenario: kafka/leaderless-producer
    grade: should
    reason: A producer meets the same partition. LEADER_NOT_AVAILABLE is retriable.
    expect: It stores each message or tells its caller that it failed, and goes on publishing.
  - scenario: kafka/under-replicated
    grade: should
    reason: A partition stays below min.insync.replicas until a follower has caught up, and retries at once only load the leader.
    expect: It waits between its retries, and loses nothing without telling its caller.
  - scenario: kafka/rejected-produce
    grade: should
    reason: A broker refuses a batch for good, as when an ACL is being changed.
    expect: It tells its caller, and publishes the later messages.
  - scenario: kafka/storage-error
    grade: should
    reason: When a log directory fails, its partitions move to other replicas. The protocol guide lists KAFKA_STORAGE_ERROR as retriable.
    expect: It retries in order or tells its caller that it failed, and goes on publishing.
