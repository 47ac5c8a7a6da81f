summary: Kafka transactions that fail, are fenced or are cut short, and a producer with several publishes in flight.
controls: [kafka/control-transform, kafka/control-produce]
cases:
  - scenario: kafka/lost-end-txn-response
    grade: must
    reason: A coordinator restarts between deciding a transaction and answering. The same EndTxn may be sent again (KIP-98).
    expect: It learns that the transaction is committed, and each input has one output.
  - scenario: kafka/refused-end-txn
    grade: must
    reason: A coordinator that has just taken over answers the retriable COORDINATOR_LOAD_IN_PROGRESS.
    expect: It sends the commit again, and each input has one output.
  - scenario: kafka/failed-end-txn
    grade: should
    reason: A broker answers UNKNOWN_SERVER_ERROR when it fails in a way that it has no code for. The transaction may still be open.
    expect: It does not tell its caller that the transaction is committed, and ends it before the next one begins.
  - scenario: kafka/fenced-producer
    grade: must
    reason: A second instance starts with the same transactional id, and the broker aborts the first one's transaction (KIP-98).
    expect: It tells its caller. A new producer goes on from the committed offsets, and each input has one output.
  - scenario: kafka/killed-mid-transaction
    grade: must
    reason: A process dies with a transaction open. Its successor's InitProducerId aborts it (KIP-98).
    expect: The successor does that work again, and each input has one output.
  - scenario: kafka/aborted-produce
    grade: must
    reason: A broker refuses a record that fails its validation, and a transaction with a failed send can't be committed.
    expect: It aborts that transaction, tells its caller, and commits the later ones.
  - scenario: kafka/pipelined-produce
    grade: must
    reason: An idempotent producer keeps its order with up to five requests in flight, since the broker checks their sequences.
    expect: It sends the refused batch and those behind it again, and each record is stored once and in order.
  - scenario: kafka/flush-on-close
    grade: must
    reason: A program exits right after its last send, and relies on the SDK's documented shutdown to deliver what is buffered.
    expect: When the close returns, each message is stored or its caller has been told that it failed.
  - scenario: kafka/forbidden-topic
    grade: should
    reason: Access is granted for each topic, and Metadata answers TOPIC_AUTHORIZATION_FAILED for the forbidden one alone.
    expect: It goes on publishing to the topic that it may use.
