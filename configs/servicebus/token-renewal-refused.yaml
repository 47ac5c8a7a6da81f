summary: The first renewal of a token is refused, while the old token is still good.
# The client picks its tokens' life. Give it a credential whose tokens last a few minutes at most.
needs: [tokens]
params: {entity: skewproxy}
proxies:
  bus:
    protocol: servicebus
setup: {entity: "${entity}"}
faults:
  - type: error
    code: amqp:internal-error
    match: {op: auth, native: put-token, nth: 2}
assertions:
  - type: token-renewal
until: {op: auth, native: put-token, count: 2}
fail_fast: true
duration: 5m
