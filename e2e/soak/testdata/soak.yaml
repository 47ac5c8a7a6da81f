summary: Mixed faults on three protocols.
proxies:
  kafka: kafka
  bus: servicebus
  queue: azure-queue
faults:
  # These may not lose or repeat a message at all.
  - {type: clock-skew, client_behind: 5s}
  - {type: delay, by: 1ms..20ms, match: {probability: 0.1}}
  - {type: hold, side: reply, at_most: 200ms, until: {op: publish}, match: {op: settle, nth: 2, every: 47}}
  - {type: duplicate, match: {proxy: kafka, op: publish, nth: 2, every: 31}}
  - {type: latency, latency: 2ms, jitter: 2ms, toxicity: 0.3}
  - {type: slicer, average_size: 700, size_variation: 600, stream: upstream, toxicity: 0.3}
  - {type: bandwidth, rate: 2000, toxicity: 0.2}
  - {type: slow_close, delay: 100ms, toxicity: 0.2}

  # These touch only a message whose send or settlement then fails.
  - {type: error, match: {op: publish, nth: 5, every: 41}}
  - {type: throttle, time: 20ms, match: {op: publish, nth: 9, every: 53}}
  - {name: lost-reply, type: drop, side: reply, match: {op: publish, nth: 14, every: 997}}
  - {name: reset-publish, type: disconnect, side: reply, match: {op: publish, nth: 20, every: 101}}
  - {name: close-delivery, type: disconnect, how: close, match: {op: deliver, nth: 30, every: 499}}
  - {name: silent-settle, type: disconnect, how: silence, match: {op: settle, nth: 25, every: 1999}}
  - {type: detach, match: {proxy: bus, op: settle, nth: 12, every: 211}}
  - {type: limit_data, bytes: 9000, toxicity: 0.05}
  - {type: reset_peer, timeout: 10ms, toxicity: 0.03}
  - {type: timeout, timeout: 200ms, toxicity: 0.02}

  # No client can notice these, so they have an entity of their own. Each firing touches one message.
  - {name: bus-loses, type: fake-ok, match: {proxy: bus, entity: fooled, op: publish, nth: 3, every: 37}}
  - {name: bus-repeats, type: duplicate, match: {proxy: bus, entity: fooled, op: publish, nth: 6, every: 43}}
  - {name: bus-keeps, type: drop-delete, match: {proxy: bus, entity: fooled, nth: 4, every: 59}}
  - {name: queue-loses, type: fake-ok, match: {proxy: queue, entity: fooled, op: publish, nth: 3, every: 37}}
  - {name: queue-repeats, type: duplicate, match: {proxy: queue, entity: fooled, op: publish, nth: 6, every: 43}}
  - {name: queue-keeps, type: drop-delete, match: {proxy: queue, entity: fooled, nth: 4, every: 59}}

# The soak measures the assertions' state, and does not read their verdicts.
assertions: [lock-renewal, idle-hang, retry-storm, redelivery-loop, honours-throttle, no-loss, no-duplicates, in-order]
