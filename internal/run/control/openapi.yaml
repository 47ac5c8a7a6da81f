openapi: 3.1.0
info:
  title: skewproxy control API
  version: "1"
  description: |
    The routes of `skewproxy serve` under /v1, and its metrics. Every other path belongs to Toxiproxy's API.
    Bodies are JSON or YAML, of at most 1 MiB. A request that is refused changes nothing.
    Times in answers are nanoseconds since the server started; times in requests carry a unit, as in 500ms.
servers:
  - url: http://127.0.0.1:8474
security: [{}, {token: []}]
paths:
  /v1/health:
    get:
      operationId: health
      summary: Say that the server is up. It needs no token.
      security: []
      responses:
        "200":
          description: The server is up.
          content:
            application/json:
              schema:
                type: object
                required: [status, version]
                properties: {status: {const: ok}, version: {type: string}}
        default: &refused {$ref: "#/components/responses/Refused"}
  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: Get this file.
      responses:
        "200": {description: The file., content: {application/yaml: {}}}
        default: *refused
  /metrics:
    get:
      operationId: metrics
      summary: Get Prometheus metrics.
      responses:
        "200": {description: The metrics., content: {text/plain: {}}}
        default: *refused
  /v1/proxies:
    get:
      operationId: listProxies
      summary: List the proxies, with the counts of the toxics added through Toxiproxy's routes.
      responses:
        "200":
          description: The proxies, by name.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Proxy"}}}}
        default: *refused
  /v1/env:
    get:
      operationId: env
      summary: Get the variables that lead a client to the proxies.
      parameters:
        - {name: client, in: query, description: "Which client, from 0.", schema: {type: integer, minimum: 0, default: 0}}
      responses:
        "200":
          description: The variables.
          content: {application/json: {schema: {type: object, additionalProperties: {type: string}}}}
        default: *refused
  /v1/faults:
    get:
      operationId: listFaults
      summary: List the faults, with their counts.
      responses:
        "200":
          description: The faults.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Fault"}}}}
        default: *refused
    post:
      operationId: addFault
      summary: Add a fault or a toxic. It also applies to connections that are open.
      requestBody: &spec {$ref: "#/components/requestBodies/Spec"}
      responses:
        "201": &fault
          description: The fault.
          content: {application/json: {schema: {$ref: "#/components/schemas/Fault"}}}
        default: *refused
  /v1/faults/{name}:
    parameters: &name
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: getFault
      summary: Get a fault, with its counts.
      responses: {"200": *fault, default: *refused}
    put:
      operationId: replaceFault
      summary: Replace a fault. Its counts start again.
      requestBody: *spec
      responses: {"200": *fault, default: *refused}
    delete:
      operationId: removeFault
      summary: Remove a fault and release what it holds. Its counts stay in the verdict until a reset.
      responses: {"204": {description: It is removed.}, default: *refused}
  /v1/assertions:
    get:
      operationId: listAssertions
      summary: List the assertions, with their verdicts so far.
      responses:
        "200":
          description: The assertions.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Assertion"}}}}
        default: *refused
    post:
      operationId: addAssertion
      summary: Add an assertion. It sees only later events.
      requestBody: *spec
      responses:
        "201": &assertion
          description: The assertion.
          content: {application/json: {schema: {$ref: "#/components/schemas/Assertion"}}}
        default: *refused
  /v1/assertions/{name}:
    parameters: *name
    get:
      operationId: getAssertion
      summary: Get an assertion, with its verdict so far.
      responses: {"200": *assertion, default: *refused}
    put:
      operationId: replaceAssertion
      summary: Replace an assertion. It forgets what it has seen.
      requestBody: *spec
      responses: {"200": *assertion, default: *refused}
    delete:
      operationId: removeAssertion
      summary: Remove an assertion and its findings.
      responses: {"204": {description: It is removed.}, default: *refused}
  /v1/verdict:
    get:
      operationId: verdict
      summary: Get the verdict so far. Some failures show only at a finish.
      responses:
        "200": &run
          description: The result.
          content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
        default: *refused
  /v1/finish:
    post:
      operationId: finish
      summary: Wait for open deadlines, end the judging and get the final verdict. The proxies stay up.
      responses: {"200": *run, default: *refused}
  /v1/reset:
    post:
      operationId: reset
      summary: End the test under way, go back to the scenario's faults and assertions with nothing counted, and do Toxiproxy's reset.
      parameters:
        - {name: test, in: query, description: What the reports call the next test., schema: {type: string, maxLength: 500}}
        - {name: feed, in: query, description: Bring each entity of the scenario's setup back to as many messages as it began with., schema: {type: boolean, default: false}}
        - {name: forget, in: query, description: Leave the test that ends out of the reports., schema: {type: boolean, default: false}}
      responses: {"204": {description: It is done.}, default: *refused}
  /v1/wait:
    post:
      operationId: wait
      summary: Wait for a condition. Events that are still kept count too.
      parameters:
        - &since {name: since, in: query, description: Only events with a greater seq., schema: {type: integer, minimum: 0, default: 0}}
        - {name: timeout, in: query, schema: {type: string, default: 30s}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, description: "A condition, as under `until` in a scenario."}
            example: {op: settle, count: 3}
      responses:
        "200":
          description: The last event that counted.
          content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}
        "408": *refused
        default: *refused
  /v1/events:
    get:
      operationId: events
      summary: Get the kept events since the last reset, one on each line.
      parameters:
        - *since
        - {name: follow, in: query, description: Stay open and send new events., schema: {type: boolean, default: false}}
      responses:
        "200":
          description: Events. A follower that falls 20,000 behind gets a Refusal as its last line.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}}
        default: *refused
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The server's SKEWPROXY_TOKEN, if it has one."}
  requestBodies:
    Spec:
      required: true
      content:
        application/json: {schema: {$ref: "#/components/schemas/Spec"}}
        application/yaml: {schema: {$ref: "#/components/schemas/Spec"}}
  responses:
    Refused:
      description: >-
        400 for a wrong field, 401 for the token, 403 for a web page, 404 for an unknown name,
        408 for a wait that timed out, 409 for a name that is taken or a limit, 413 for a large body.
      content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}
  schemas:
    Refusal:
      type: object
      required: [error, status]
      properties:
        error: {type: string}
        status: {type: integer}
        field: {type: string, description: "The path of the field that is wrong, such as match.op."}
    Spec:
      type: object
      description: An entry of a scenario's faults or assertions. scenario.schema.json lists the keys of each type.
      required: [type]
      properties:
        type: {type: string}
        name: {type: string, description: "Left out, its type, with a number if that is taken."}
      examples:
        - {type: delay, by: 2s, match: {op: settle, times: 2}}
        - {type: idle-hang, after: 10s}
    Counts:
      type: object
      required: [name, type, matched, fired]
      properties:
        name: {type: string}
        type: {type: string}
        matched: {type: integer, description: "Operations that it matched; for a toxic, connections that it met."}
        fired: {type: integer, description: "Times that it fired; for a toxic, connections that it acted on."}
        min_fired: {type: integer}
    Fault:
      $ref: "#/components/schemas/Counts"
      required: [spec]
      properties: {spec: {$ref: "#/components/schemas/Spec"}}
    Result:
      type: object
      required: [name, type, verdict, findings]
      properties:
        name: {type: string}
        type: {type: string}
        verdict: {enum: [pass, fail, inconclusive, warn]}
        reason: {type: string}
        findings:
          type: array
          items:
            type: object
            required: [summary, events]
            properties:
              summary: {type: string}
              cause: {type: string}
              advice: {type: string}
              events: {type: array, items: {type: integer}}
    Assertion:
      $ref: "#/components/schemas/Result"
      required: [spec]
      properties: {spec: {$ref: "#/components/schemas/Spec"}}
    Run:
      type: object
      description: A run, as in report.json.
      required: [scenario, seed, verdict, events, faults, assertions]
      properties:
        scenario: {type: string}
        seed: {type: integer}
        verdict: {enum: [pass, fail, inconclusive]}
        reasons: {type: array, items: {type: string}}
        events: {type: integer, description: "How many there have been, which is the seq of the latest."}
        faults: {type: array, items: {$ref: "#/components/schemas/Counts"}}
        assertions: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Proxy:
      type: object
      required: [name, protocol, listen, upstream, enabled, toxics, bytes_read, bytes_written]
      properties:
        name: {type: string}
        protocol: {type: string}
        listen: {type: string}
        upstream: {type: string}
        enabled: {type: boolean}
        toxics: {type: array, items: {$ref: "#/components/schemas/Counts"}}
        bytes_read: {type: integer, description: From clients.}
        bytes_written: {type: integer, description: To clients.}
    Event:
      type: object
      description: An event, as on a line of a trace.
      required: [seq, at]
      properties:
        seq: {type: integer}
        at: {type: integer}
        kind: {type: string, description: Left out for traffic.}
        proxy: {type: string}
        conn: {type: integer}
        op: {type: string}
        side: {enum: [request, reply]}
        native: {type: string}
        entity: {type: string}
        faults: {type: array, items: {type: string}, description: The names of those that fired on it.}
