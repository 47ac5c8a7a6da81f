summary: Members of a Kafka consumer group that join, leave, are evicted, freeze or die while they work.
controls: [kafka/control-consume]
cases:
  - scenario: kafka/member-joins
    grade: must
    reason: A deployment scales up. The group rebalances, and each partition has one owner at a time.
    expect: The first member lets go of what it loses, and between them they finish every message.
  - scenario: kafka/member-leaves
    grade: must
    reason: A deployment replaces one instance, which leaves the group and comes back as a new member.
    expect: Its partitions are taken over from the committed offsets, and every message is finished.
  - scenario: kafka/member-evicted
    grade: must
    reason: The coordinator removes a member whose heartbeats came late, and answers its next one with UNKNOWN_MEMBER_ID.
    expect: It stops reading its old partitions, and joins again.
  - scenario: kafka/killed-mid-message
    grade: must
    reason: A process is killed for its memory, or its machine fails. The group waits out its session.
    expect: Its successor goes on from the committed offsets, and skips nothing.
  - scenario: kafka/killed-before-commit
    grade: must
    reason: A process can die between its work and its commit. Kafka then delivers at least once.
    expect: Its successor reads the uncommitted records again, and goes on.
  - scenario: kafka/stopped-mid-message
    grade: should
    reason: Every deployment sends SIGTERM to a consumer that has records in hand.
    expect: It exits, and its successor finishes the rest and skips nothing.
  - scenario: kafka/paused-past-lock
    grade: must
    reason: A long garbage collection or a frozen machine outlasts the session timeout, and the coordinator removes the member.
    expect: On waking it joins again, and finishes every message.
