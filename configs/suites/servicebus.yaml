summary: Locks, links and publishes on Azure Service Bus.
controls: [servicebus/control-consume, servicebus/control-produce]
cases:
  - scenario: servicebus/lock-skew
    grade: should
    reason: Hosts' clocks drift, and the broker gives a lock's end only as a time on its own clock.
    expect: It times renewals by elapsed time, and keeps the lock.
    set: {lock: 8s}
  - scenario: servicebus/session-skew
    grade: should
    reason: A session's lock is also given as a time on the broker's clock, and losing it hands all its messages to another receiver.
    expect: It renews the session before the lock lapses.
    set: {lock: 8s}
  - scenario: servicebus/clock-ahead
    grade: should
    reason: A host whose clock runs fast sees every lock as over, and renewals count toward the namespace's throttling.
    expect: It keeps renewing, at its usual pace.
    set: {lock: 8s}
  - scenario: servicebus/renew-busy
    grade: should
    reason: A throttled namespace refuses any operation as server-busy, which is a transient error.
    expect: It renews again before the lock lapses.
    set: {lock: 10s}
  - scenario: servicebus/renew-reply-lost
    grade: should
    reason: A gateway can fail between the broker and the client, with the request done.
    expect: It stops waiting in time to renew again.
    set: {lock: 10s}
  - scenario: servicebus/drain-unanswered
    grade: should
    reason: The service sometimes leaves a drain unanswered, and AMQP sets no time limit on one.
    expect: The receive call returns, and consuming goes on.
  - scenario: servicebus/receiver-detached
    grade: must
    reason: The service detaches links when it is upgraded, when an entity changes and when they are idle. AMQP lets either end detach at any time.
    expect: It opens a new link, and every message is consumed.
  - scenario: servicebus/receiver-reset
    grade: must
    reason: Load balancers and restarts end connections without an AMQP close.
    expect: It connects again, and every message is consumed.
  - scenario: servicebus/attach-busy
    grade: must
    reason: Opening a link can be throttled. AMQP refuses one by attaching without a source and then detaching.
    expect: It takes that for a refusal, and tries again.
  - scenario: servicebus/token-busy
    grade: should
    reason: Many clients starting together can be throttled while they present their tokens.
    expect: It presents the token again, and goes on.
  - scenario: servicebus/complete-refused
    grade: must
    reason: "Locks are volatile: an update of the service can lose one before its time."
    expect: It tells its caller, and consumes the message when it comes back.
  - scenario: servicebus/complete-reply-lost
    grade: should
    reason: A settlement can take effect and its answer be lost.
    expect: The call returns, and consuming goes on.
  - scenario: servicebus/dropped-delete
    grade: should
    reason: Peek-lock delivers at least once, so a finished message can come back.
    expect: It completes the message again.
  - scenario: servicebus/publish-busy
    grade: should
    reason: A throttled namespace refuses publishes as server-busy, and eager retries keep it throttled.
    expect: It backs off, and loses nothing.
  - scenario: servicebus/publish-reply-lost
    grade: should
    reason: A publish can be stored and its acknowledgement lost.
    expect: "The call returns: it sends again, or tells its caller."
  - scenario: servicebus/publish-refused
    grade: must
    reason: A full entity rejects messages. In AMQP a rejected message is not stored.
    expect: It tells its caller, or sends the message again.
  - scenario: servicebus/publish-reset
    grade: must
    reason: A connection can end with a transfer unsettled, and AMQP then leaves its fate unknown.
    expect: It sends the message again, or tells its caller.
  - scenario: servicebus/attach-reset
    grade: should
    reason: A gateway restarts while a producer is opening its link, which it does again after every idle spell.
    expect: The SDK retries the send on a new connection.
  - scenario: servicebus/publish-outage
    grade: should
    reason: A failover takes a namespace away for some seconds.
    expect: It sends the message again, or tells its caller, and later messages are stored.
  - scenario: servicebus/outage
    grade: must
    reason: Service updates and failovers end every connection, and the service documents connection errors as transient.
    expect: It connects again once the namespace is back, and every message is consumed.
  - scenario: servicebus/outage-during-recovery
    grade: should
    reason: A namespace that has just come back can fail again, while the client is half way through its recovery.
    expect: It starts its recovery again, and every message is consumed.
  - scenario: servicebus/killed-mid-message
    grade: should
    reason: Processes crash. Peek-lock keeps a message until it is completed.
    expect: The next process consumes every message that is left.
  - scenario: servicebus/paused-past-lock
    grade: should
    reason: A long garbage collection or a suspended machine can outlast a lock.
    expect: It survives the lost lock, and consumes the message when it comes back.
  - scenario: servicebus/stopped-mid-message
    grade: should
    reason: Every deployment stops a consumer that is at work.
    expect: The next process consumes every message that is left.
  - scenario: servicebus/null-annotations
    grade: should
    reason: An annotation may have a null value, and the service passes on what other clients have set.
    expect: It takes a null or missing annotation for none, and every message is consumed.
  - scenario: servicebus/token-expires-early
    grade: should
    reason: The broker goes by its own clock, so a token can expire before the client expects it to.
    expect: It presents a new token, opens its link again, and goes on.
