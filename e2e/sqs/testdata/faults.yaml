summary: Faults on single entries and messages, which the workloads in both dialects expect.
proxies:
  queue: {protocol: sqs}
setup: {entity: orders.fifo}
faults:
  - {type: fake-ok, match: {native: SendMessage, nth: 1}}
  - {type: error, code: InternalError, match: {native: SendMessageBatch, nth: 1}}
  - {type: fake-ok, match: {native: SendMessageBatch, nth: 3}}
  - {type: duplicate, match: {op: deliver, nth: 1}}
  - {type: clock-skew, client_behind: 1h, match: {op: deliver}}
  - {type: error, code: MessageNotInflight, match: {native: ChangeMessageVisibilityBatch, nth: 2}}
  - {type: drop-delete, match: {nth: 1}}
assertions:
  - type: finishes
