summary: Workers that keep the ownership of partitions in the rows of an Azure table.
controls: [azure-table/control]
cases:
  - scenario: azure-table/stale-steal
    grade: must
    reason: A conditional write is refused with 412 whenever the row has been written since it was read.
    expect: Reads the table again, and asks again until it has its share.
    set: {interval: 5s}
  - scenario: azure-table/skewed-worker
    grade: should
    reason: An expiry in a row comes from its writer's clock, and the reader's may differ.
    expect: Takes a row as expired only when it has not changed for a whole term.
    set: {interval: 5s}
  - scenario: azure-table/unreadable-table
    grade: should
    reason: The table service can fail for one worker while the queue service still answers.
    expect: Stops polling when the term that it last wrote ends.
    set: {interval: 5s}
