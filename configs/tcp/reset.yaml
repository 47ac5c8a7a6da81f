summary: The first connection is reset as soon as it is made. Works for any server; name it with --upstream.
params: {entity: skewproxy}
proxies:
  server:
    protocol: tcp
faults:
  - type: disconnect
    how: reset
    match: {op: connect, nth: 1}
assertions:
  - type: retry-storm
    op: connect
