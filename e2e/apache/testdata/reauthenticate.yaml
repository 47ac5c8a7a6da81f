summary: A consumer outlives several SASL sessions, over TLS.
proxies:
  kafka:
    protocol: kafka
    tls: true
    broker: {type: apache, sasl: true, reauthenticate: 5s}
setup: {messages: 12}
assertions: [recovers, token-renewal]
duration: 3m
driver:
  workload: {role: consume, handler: 1s}
