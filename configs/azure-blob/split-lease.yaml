summary: The holder's renewals fail until its lease has lapsed and a second client has had time to take it.
params: {entity: skewproxy, lease: 15s}
proxies:
  store: {protocol: azure-blob}
setup: {entity: "${entity}"}
clients: 2
start:
  - {client: 1, when: {op: claim, outcome: acquire, client: 0}}
faults:
  - {type: error, code: OperationTimedOut, match: {op: renew, client: 0, lasting: "${2 * lease}"}}
assertions:
  - type: single-owner
driver:
  workload: {role: consume}
# Either client may win the lease next, so the end is counted from the first refusal.
until: {op: renew, side: request, client: 0, then: "${2.5 * lease}"}
duration: ${8 * lease}
fail_fast: true
