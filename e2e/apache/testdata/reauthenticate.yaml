summary: A consumer outlives a SASL session, over TLS.
proxies:
  kafka:
    protocol: kafka
    tls: true
    broker: {type: apache, sasl: true, reauthenticate: 10s} # Java renews in a session's last 5 to 15%, which must outlast a busy machine's delays
setup: {messages: 14}
assertions: [recovers, token-renewal]
duration: 3m
driver:
  workload: {role: consume, handler: 1s}
