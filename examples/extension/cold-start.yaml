summary: A cold broker is slow to answer. The publisher must not pile up sends meanwhile.
proxies:
  bus: {protocol: servicebus}
faults:
  - type: cold-start
    first: 2s
    match: {op: publish}
assertions:
  - {type: max-in-flight, max: 3}
  - type: no-loss
