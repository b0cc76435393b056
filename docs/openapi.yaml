openapi: 3.1.0
info:
  title: Waypost admin API
  version: '1'
  description: Later releases may add routes, arguments and fields to version 1, and remove none. x-roles names the tokens
    that may call a route. reference/api.md explains the arguments.
servers:
- {url: /api/v1}
security:
- {token: []}
paths:
  /status:
    get:
      operationId: get_status
      summary: Whether mail is flowing, and each problem
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Error'}
  /metrics:
    get:
      operationId: get_metrics
      summary: Metrics in the text format of Prometheus; also at /metrics
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200': {description: Done, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Error'}
  /flow:
    get:
      operationId: get_flow
      summary: Rates per second, queue depth and delays in seconds, over a window of 1m to 24h
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: window, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/FlowPoint'}}}
        default: {$ref: '#/components/responses/Error'}
  /alerts:
    get:
      operationId: get_alerts
      summary: The alerts that are on
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Alert'}}}}
        default: {$ref: '#/components/responses/Error'}
  /fields:
    get:
      operationId: get_fields
      summary: The fields that filters can name
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [queues, messages, events, clients]
                additionalProperties: false
                properties:
                  queues: {type: array, items: {$ref: '#/components/schemas/Field'}}
                  messages: {type: array, items: {$ref: '#/components/schemas/Field'}}
                  events: {type: array, items: {$ref: '#/components/schemas/Field'}}
                  clients: {type: array, items: {$ref: '#/components/schemas/Field'}}
        default: {$ref: '#/components/responses/Error'}
  /filter:
    get:
      operationId: get_filter
      summary: The filter for messages or events that a pasted text stands for
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: text, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: object, required: [filter], properties: {filter: {type: string}}}}
        default: {$ref: '#/components/responses/Error'}
  /count:
    get:
      operationId: get_count
      summary: How many rows of a list match
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: of, in: query, required: true, schema: {enum: [messages, queues, clients, devices, logins, aliases]}}
      - {name: text, in: query, schema: {type: string}}
      - {name: only, in: query, schema: {type: string}}
      - {$ref: '#/components/parameters/filter'}
      - {name: queue, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Count'}}}
        default: {$ref: '#/components/responses/Error'}
  /caller:
    get:
      operationId: get_caller
      summary: Who is calling, and where
      x-roles: [viewer, helpdesk, operator, sender]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [user, role, hostname, server, servers, tracking, has_domains, today, time]
                additionalProperties: false
                properties:
                  has_domains: {type: boolean}
                  today: {type: string, format: date}
                  user: {type: string}
                  role: {type: [string, 'null']}
                  hostname: {type: string}
                  server: {type: string}
                  servers: {type: array, items: {type: string}}
                  tracking: {type: boolean}
                  time: {type: string, format: date-time}
        default: {$ref: '#/components/responses/Error'}
  /routes:
    get:
      operationId: get_routes
      summary: These routes, with their arguments and roles
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/ApiRoute'}}}
        default: {$ref: '#/components/responses/Error'}
  /queues:
    get:
      operationId: get_queues
      summary: List queues
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/sort'}
      - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Queue'}}}}
        default: {$ref: '#/components/responses/Error'}
  /queues/{id}:
    get:
      operationId: get_queues_by_id
      summary: One queue, with its jobs
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Queue'}}}
        default: {$ref: '#/components/responses/Error'}
  /digest:
    get:
      operationId: get_digest
      summary: Queued mail, counted by a field
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: by, in: query, schema: {type: string}}
      - {name: queue, in: query, schema: {type: string}}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Group'}}}}
        default: {$ref: '#/components/responses/Error'}
  /messages:
    get:
      operationId: get_messages
      summary: List messages, once for each queue that they are in
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/sort'}
      - {$ref: '#/components/parameters/limit'}
      - {name: queue, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Message'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: post_messages
      summary: Send a message, given whole in base64 or as subject and text
      x-roles: [operator, sender]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: Idempotency-Key, in: header, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                from: {type: string}
                to: {type: array, items: {type: string}}
                message: {type: string}
                subject: {type: string}
                text: {type: string}
                idempotency_key: {type: string}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [id, repeated]
                additionalProperties: false
                properties: {id: {type: string}, repeated: {type: boolean}}
        default: {$ref: '#/components/responses/Error'}
  /messages/{id}:
    get:
      operationId: get_messages_by_id
      summary: One message, in each of its queues
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Message'}}}}
        default: {$ref: '#/components/responses/Error'}
  /headers:
    get:
      operationId: get_headers
      summary: A queued or kept message's headers, decoded
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: id, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Header'}}}}
        default: {$ref: '#/components/responses/Error'}
  /messages/import:
    post:
      operationId: post_messages_import
      summary: Queue a message from another server's queue, once for each identity within a year
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                message: {type: string, description: 'In base64, with X-Sender and X-Receiver headers'}
                identity: {type: string}
                suspend: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [id, repeated]
                additionalProperties: false
                properties: {id: {type: string}, repeated: {type: boolean}}
        default: {$ref: '#/components/responses/Error'}
  /messages/export:
    post:
      operationId: post_messages_export
      summary: Whole messages, in pieces of base64
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/ExportPiece'}}}
        default: {$ref: '#/components/responses/Error'}
  /queues/suspend:
    post:
      operationId: post_queues_suspend
      summary: Suspend queues, named by ids or by filter
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                filter: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                undo: {type: boolean}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/QueueCount'}}}
        default: {$ref: '#/components/responses/Error'}
  /queues/resume:
    post:
      operationId: post_queues_resume
      summary: Resume queues, named by ids or by filter
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                filter: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                undo: {type: boolean}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/QueueCount'}}}
        default: {$ref: '#/components/responses/Error'}
  /queues/retry:
    post:
      operationId: post_queues_retry
      summary: Retry queues, named by ids or by filter
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                filter: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                undo: {type: boolean}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/QueueCount'}}}
        default: {$ref: '#/components/responses/Error'}
  /queues/resubmit:
    post:
      operationId: post_queues_resubmit
      summary: Resubmit queues, named by ids or by filter
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                filter: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                undo: {type: boolean}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/QueueCount'}}}
        default: {$ref: '#/components/responses/Error'}
  /messages/suspend:
    post:
      operationId: post_messages_suspend
      summary: Suspend messages
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                ndr: {type: boolean}
                purge: {type: boolean}
                hold: {type: boolean}
                connector: {type: string}
                progress: {type: boolean}
                recipient: {type: array, items: {type: string}}
                parts: {type: array, items: {type: string}}
                if_restorable: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Count'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
  /messages/resume:
    post:
      operationId: post_messages_resume
      summary: Resume messages
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                ndr: {type: boolean}
                purge: {type: boolean}
                hold: {type: boolean}
                connector: {type: string}
                progress: {type: boolean}
                recipient: {type: array, items: {type: string}}
                parts: {type: array, items: {type: string}}
                if_restorable: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Count'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
  /messages/retry:
    post:
      operationId: post_messages_retry
      summary: Retry messages
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                ndr: {type: boolean}
                purge: {type: boolean}
                hold: {type: boolean}
                connector: {type: string}
                progress: {type: boolean}
                recipient: {type: array, items: {type: string}}
                parts: {type: array, items: {type: string}}
                if_restorable: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Count'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
  /messages/resubmit:
    post:
      operationId: post_messages_resubmit
      summary: Resubmit messages
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                ndr: {type: boolean}
                purge: {type: boolean}
                hold: {type: boolean}
                connector: {type: string}
                progress: {type: boolean}
                recipient: {type: array, items: {type: string}}
                parts: {type: array, items: {type: string}}
                if_restorable: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Count'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
  /messages/remove:
    post:
      operationId: post_messages_remove
      summary: Remove messages
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                ndr: {type: boolean}
                purge: {type: boolean}
                hold: {type: boolean}
                connector: {type: string}
                progress: {type: boolean}
                recipient: {type: array, items: {type: string}}
                parts: {type: array, items: {type: string}}
                if_restorable: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Count'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
  /messages/redirect:
    post:
      operationId: post_messages_redirect
      summary: Redirect messages
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [connector]
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                ndr: {type: boolean}
                purge: {type: boolean}
                hold: {type: boolean}
                connector: {type: string}
                progress: {type: boolean}
                recipient: {type: array, items: {type: string}}
                parts: {type: array, items: {type: string}}
                if_restorable: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Count'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
  /messages/restore:
    post:
      operationId: post_messages_restore
      summary: Restore messages
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                ndr: {type: boolean}
                purge: {type: boolean}
                hold: {type: boolean}
                connector: {type: string}
                progress: {type: boolean}
                recipient: {type: array, items: {type: string}}
                parts: {type: array, items: {type: string}}
                if_restorable: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Count'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
  /messages/replay:
    post:
      operationId: post_messages_replay
      summary: Replay messages
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ids: {type: array, items: {type: string}}
                if_present: {type: boolean}
                filter: {type: string}
                queue: {type: string}
                dry_run: {type: boolean}
                reason: {type: string}
                ndr: {type: boolean}
                purge: {type: boolean}
                hold: {type: boolean}
                connector: {type: string}
                progress: {type: boolean}
                recipient: {type: array, items: {type: string}}
                parts: {type: array, items: {type: string}}
                if_restorable: {type: boolean}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Count'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
  /events:
    get:
      operationId: get_events
      summary: Search tracking
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/sort'}
      - {$ref: '#/components/parameters/limit'}
      - {name: id, in: query, schema: {type: string}}
      - {name: text, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Event'}}}}
        default: {$ref: '#/components/responses/Error'}
  /events/purge:
    post:
      operationId: post_events_purge
      summary: Erase an address from tracking
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json: {schema: {type: object, required: [address], properties: {address: {type: string}}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Count'}}}
        default: {$ref: '#/components/responses/Error'}
  /audit:
    get:
      operationId: get_audit
      summary: Search the audit log
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/sort'}
      - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/AuditEntry'}}}
        default: {$ref: '#/components/responses/Error'}
  /clients:
    get:
      operationId: get_clients
      summary: List clients
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/sort'}
      - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Client'}}}}
        default: {$ref: '#/components/responses/Error'}
  /why:
    get:
      operationId: get_why
      summary: Why mail is where it is
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: text, in: query, required: true, schema: {type: string}}
      - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Finding'}}}}
        default: {$ref: '#/components/responses/Error'}
  /trace:
    get:
      operationId: get_trace
      summary: SMTP conversations, as they happen
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/TraceLine'}}}
        default: {$ref: '#/components/responses/Error'}
  /route:
    get:
      operationId: get_route
      summary: Where an address would go
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: address, in: query, required: true, schema: {type: string}}
      - {name: size, in: query, schema: {type: string}}
      - {name: from, in: query, schema: {type: string}}
      - {name: client, in: query, schema: {type: string}}
      - {name: listener, in: query, schema: {type: string}}
      - {name: greeting, in: query, schema: {type: string}}
      - {name: login, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Route'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: post_route
      summary: Where a message in base64 would go
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                output: {type: boolean}
                address: {type: string}
                size: {type: string}
                from: {type: string}
                client: {type: string}
                listener: {type: string}
                greeting: {type: string}
                login: {type: string}
                message: {type: string}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Route'}}}
        default: {$ref: '#/components/responses/Error'}
  /topology:
    get:
      operationId: get_topology
      summary: Routing groups and link state
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Topology'}}}
        default: {$ref: '#/components/responses/Error'}
  /topology/ignore:
    post:
      operationId: post_topology_ignore
      summary: Stop waiting for a group or member
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties: {name: {type: string}}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                properties: {name: {type: string}}
        default: {$ref: '#/components/responses/Error'}
  /takeover:
    post:
      operationId: post_takeover
      summary: Take over the mail of a member that is gone
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties: {name: {type: string}}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                properties: {name: {type: string}, count: {type: integer}}
        default: {$ref: '#/components/responses/Error'}
  /dns:
    get:
      operationId: get_dns
      summary: The way to a domain's mail hosts
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: domain, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/DnsWalk'}}}
        default: {$ref: '#/components/responses/Error'}
  /probe:
    get:
      operationId: get_probe
      summary: Try a next hop, and send no mail
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: target, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/ProbeStep'}}}
        default: {$ref: '#/components/responses/Error'}
  /config:
    get:
      operationId: get_config
      summary: The configuration in use
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200': {description: Done, content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Error'}
  /config/preview:
    post:
      operationId: post_config_preview
      summary: Which mail a configuration would move; only at the socket
      x-roles: []
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [file], properties: {text: {type: string}, file: {type: string}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Move'}}}}
        default: {$ref: '#/components/responses/Error'}
  /config/reload:
    post:
      operationId: post_config_reload
      summary: Reload the configuration
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [file, warnings]
                additionalProperties: false
                properties: {file: {type: string}, warnings: {type: array, items: {type: string}}}
        default: {$ref: '#/components/responses/Error'}
  /devices:
    get:
      operationId: get_devices
      summary: List the devices, managed or not
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/sort'}
      - {$ref: '#/components/parameters/limit'}
      - {name: text, in: query, schema: {type: string}}
      - {name: only, in: query, schema: {enum: [unseen, silent, without_tls]}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Device'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: post_devices
      summary: Add a managed named client
      x-roles: [helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, addresses]
              properties:
                name: {type: string}
                dry_run: {type: boolean}
                addresses: {type: [string, array, 'null'], items: {type: string}}
                description: {type: [string, 'null']}
                owner: {type: [string, 'null']}
                recipients: {enum: [any, internal, null]}
                senders: {type: [string, array, 'null'], items: {type: string}}
                message_size: {type: [string, 'null']}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: delete_devices
      summary: Remove a managed named client
      x-roles: [helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: name, in: query, required: true, schema: {type: string}}
      - {name: version, in: query, schema: {type: string}}
      - {name: dry_run, in: query, schema: {type: boolean}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /devices/set:
    post:
      operationId: post_devices_set
      summary: Change the given fields of a managed named client
      x-roles: [helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string}
                version: {type: string}
                rename: {type: string}
                dry_run: {type: boolean}
                addresses: {type: [string, array, 'null'], items: {type: string}}
                description: {type: [string, 'null']}
                owner: {type: [string, 'null']}
                recipients: {enum: [any, internal, null]}
                senders: {type: [string, array, 'null'], items: {type: string}}
                message_size: {type: [string, 'null']}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /logins:
    get:
      operationId: get_logins
      summary: List the logins, managed or not
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/sort'}
      - {$ref: '#/components/parameters/limit'}
      - {name: text, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Login'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: post_logins
      summary: Add a managed login
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, password]
              properties:
                name: {type: string}
                dry_run: {type: boolean}
                password: {type: [string, 'null']}
                recipients: {enum: [any, internal, null]}
                senders: {type: [string, array, 'null'], items: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: delete_logins
      summary: Remove a managed login
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: name, in: query, required: true, schema: {type: string}}
      - {name: version, in: query, schema: {type: string}}
      - {name: dry_run, in: query, schema: {type: boolean}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /logins/set:
    post:
      operationId: post_logins_set
      summary: Change the given fields of a managed login
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string}
                version: {type: string}
                rename: {type: string}
                dry_run: {type: boolean}
                password: {type: [string, 'null']}
                recipients: {enum: [any, internal, null]}
                senders: {type: [string, array, 'null'], items: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /aliases:
    get:
      operationId: get_aliases
      summary: List the aliases, managed or not
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/filter'}
      - {$ref: '#/components/parameters/sort'}
      - {$ref: '#/components/parameters/limit'}
      - {name: text, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Alias'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: post_aliases
      summary: Add a managed alias
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, forward_to]
              properties:
                name: {type: string}
                dry_run: {type: boolean}
                forward_to: {type: [string, array, 'null'], items: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: delete_aliases
      summary: Remove a managed alias
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: name, in: query, required: true, schema: {type: string}}
      - {name: version, in: query, schema: {type: string}}
      - {name: dry_run, in: query, schema: {type: boolean}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /aliases/set:
    post:
      operationId: post_aliases_set
      summary: Change the given fields of a managed alias
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string}
                version: {type: string}
                rename: {type: string}
                dry_run: {type: boolean}
                forward_to: {type: [string, array, 'null'], items: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /devices/import:
    post:
      operationId: post_devices_import
      summary: Add or change all devices of a list, or none
      x-roles: [helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [file]
              properties:
                file: {type: string, contentEncoding: base64}
                recipients: {enum: [any, internal, null]}
                version: {type: string}
                dry_run: {type: boolean}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /changes:
    get:
      operationId: get_changes
      summary: List the changes that can be undone
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Change'}}}}
        default: {$ref: '#/components/responses/Error'}
  /changes/undo:
    post:
      operationId: post_changes_undo
      summary: Take a change back
      x-roles: [helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [change]
              properties:
                change: {type: string}
                dry_run: {type: boolean}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /config/export:
    post:
      operationId: post_config_export
      summary: The managed entries as TOML
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Export'}}}
        default: {$ref: '#/components/responses/Error'}
  /doctor:
    get:
      operationId: get_doctor
      summary: Check the configuration in force
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/DoctorFinding'}}}}
        default: {$ref: '#/components/responses/Error'}
  /report:
    get:
      operationId: get_report
      summary: The totals of a period
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: by, in: query, schema: {enum: [client, login, sender, domain, connector, day]}}
      - {name: since, in: query, schema: {type: string}}
      - {name: until, in: query, schema: {type: string}}
      - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Totals'}}}}
        default: {$ref: '#/components/responses/Error'}
  /blocks:
    get:
      operationId: get_blocks
      summary: List blocks
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Block'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: post_blocks
      summary: Block an address, network or login
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [target]
              properties: {target: {type: string}, reason: {type: string}, dry_run: {type: boolean}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: delete_blocks
      summary: Lift a block
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: target, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Changed'}}}
        default: {$ref: '#/components/responses/Error'}
  /drain:
    post:
      operationId: post_drain
      summary: Take no new mail, and wait for the queues to empty
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {to: {type: string}, timeout: {type: string}, progress: {type: boolean}}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Drained'}
                - {type: array, description: 'With progress: reports, and last the result'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: delete_drain
      summary: Take mail again
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [accepting]
                additionalProperties: false
                properties: {accepting: {type: boolean}}
        default: {$ref: '#/components/responses/Error'}
  /log-levels:
    get:
      operationId: get_log_levels
      summary: List log levels
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/LogLevel'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      operationId: post_log_levels
      summary: Set a log level
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [level]
              properties: {component: {type: string}, level: {type: string}}
      responses:
        '200':
          description: Done
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/LogLevel'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders:
    get:
      operationId: get_folders
      summary: List public folders
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Folder'}}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/show:
    get:
      operationId: get_folders_show
      summary: One folder
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: path, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/create:
    post:
      operationId: post_folders_create
      summary: Create a folder
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {type: string}
                address: {type: string}
                description: {type: string}
                permission: {type: array, items: {type: string}}
                replica: {type: array, items: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/rename:
    post:
      operationId: post_folders_rename
      summary: Rename a folder
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path, name]
              properties: {path: {type: string}, name: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/move:
    post:
      operationId: post_folders_move
      summary: Move a folder
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path, parent]
              properties: {path: {type: string}, parent: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/set:
    post:
      operationId: post_folders_set
      summary: Change a folder
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties:
                path: {type: string}
                address: {type: string}
                no_address: {type: boolean}
                inherit: {type: boolean}
                description: {type: string}
                permission: {type: array, items: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/remove:
    post:
      operationId: post_folders_remove
      summary: Remove a folder
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path]
              properties: {path: {type: string}, recursive: {type: boolean}}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [path, count]
                additionalProperties: false
                properties: {path: {type: string}, count: {type: integer}}
        default: {$ref: '#/components/responses/Error'}
  /folders/replica/add:
    post:
      operationId: post_folders_replica_add
      summary: Add a replica
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path, replica]
              properties: {path: {type: string}, replica: {type: string}, recursive: {type: boolean}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/replica/remove:
    post:
      operationId: post_folders_replica_remove
      summary: Remove a replica
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path, replica]
              properties: {path: {type: string}, replica: {type: string}, recursive: {type: boolean}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Folder'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/status:
    get:
      operationId: get_folders_status
      summary: What each replica lacks
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: path, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Replica'}}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/sync:
    post:
      operationId: post_folders_sync
      summary: Ask the other stores what they have
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                required: [asked]
                additionalProperties: false
                properties: {asked: {type: array, items: {type: string}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/item/list:
    get:
      operationId: get_folders_item_list
      summary: List items
      x-roles: [viewer, helpdesk, operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: path, in: query, required: true, schema: {type: string}}
      - {name: versions, in: query, schema: {type: boolean}}
      - {name: deleted, in: query, schema: {type: boolean}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Item'}}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/item/show:
    get:
      operationId: get_folders_item_show
      summary: One item, with its message in base64
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      - {name: path, in: query, required: true, schema: {type: string}}
      - {name: id, in: query, required: true, schema: {type: string}}
      - {name: item_version, in: query, schema: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Item'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/item/post:
    post:
      operationId: post_folders_item_post
      summary: Post a message in base64
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path, message]
              properties: {path: {type: string}, message: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Item'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/item/replace:
    post:
      operationId: post_folders_item_replace
      summary: Replace an item
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path, id, message]
              properties: {path: {type: string}, id: {type: string}, message: {type: string}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Item'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/item/remove:
    post:
      operationId: post_folders_item_remove
      summary: Remove items
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path, ids]
              properties: {path: {type: string}, ids: {type: array, items: {type: string}}}
      responses:
        '200':
          description: Done
          content: {application/json: {schema: {$ref: '#/components/schemas/Count'}}}
        default: {$ref: '#/components/responses/Error'}
  /folders/item/restore:
    post:
      operationId: post_folders_item_restore
      summary: Restore deleted items, under new ids
      x-roles: [operator]
      parameters:
      - {$ref: '#/components/parameters/server'}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [path, ids]
              properties: {path: {type: string}, ids: {type: array, items: {type: string}}}
      responses:
        '200':
          description: Done
          content:
            application/json:
              schema:
                type: object
                properties: {count: {type: integer}, ids: {type: array, items: {type: string}}}
        default: {$ref: '#/components/responses/Error'}
webhooks:
  events:
    post:
      summary: What a [[webhook]] gets
      parameters:
      - {name: Waypost-Timestamp, in: header, required: true, schema: {type: string}}
      - {name: Waypost-Signature, in: header, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Events'}}}}
      responses: {2XX: {description: Taken. After any other status they come again.}}
components:
  securitySchemes: {token: {type: http, scheme: bearer}}
  parameters:
    server:
      name: server
      in: query
      description: Another server of the organisation, to which the request is passed
      schema: {type: string}
    filter: {name: filter, in: query, description: Such as status -eq 'retry', schema: {type: string}}
    sort:
      name: sort
      in: query
      description: Fields with commas between; a leading - reverses one
      schema: {type: string}
    limit: {name: limit, in: query, description: 'A number, or unlimited', schema: {type: string}}
  responses:
    Error:
      description: 400, 401, 403, 404, 409, 500, 502 or 503
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
  schemas:
    Error:
      type: object
      required: [error]
      additionalProperties: false
      properties: {error: {type: string}}
    Suspension:
      type: object
      required: [by, at, reason]
      additionalProperties: false
      properties:
        by: {type: string}
        at: {type: string, format: date-time}
        reason: {type: [string, 'null']}
    Problem:
      type: object
      required: [critical, cause, queue, explanation, advice, alert]
      additionalProperties: false
      properties:
        alert: {type: [object, 'null'], properties: {kind: {type: string}, about: {type: string}}}
        critical: {type: boolean}
        cause: {type: string}
        queue: {type: [string, 'null']}
        explanation: {type: string}
        advice: {type: string}
    Stages:
      type: object
      required: [submission, categorizing, remote, local, unreachable, poison, deferred, suspended, in_waiting_queues, in_suspended_queues,
        restorable]
      additionalProperties: false
      properties:
        submission: {type: integer}
        categorizing: {type: integer}
        remote: {type: integer}
        local: {type: integer}
        unreachable: {type: integer}
        poison: {type: integer}
        deferred: {type: integer}
        suspended: {type: integer}
        in_waiting_queues: {type: integer}
        in_suspended_queues: {type: integer}
        restorable: {type: integer}
    Pressure:
      type: object
      required: [level, reason]
      additionalProperties: false
      properties: {level: {type: string}, reason: {type: [string, 'null']}}
    Sandbox:
      type: object
      required: [allow, redirect_to]
      additionalProperties: false
      properties: {allow: {type: array, items: {type: string}}, redirect_to: {type: [string, 'null']}}
    Status:
      type: object
      required: [healthy, verdict, headline, running, accepting, hostname, version, started, sessions, message_count, size, stages, back_pressure,
        sandbox, suspects, problems]
      additionalProperties: false
      properties:
        healthy: {type: boolean}
        verdict: {enum: [flowing, no_deliveries, stuck, refusing, stopped]}
        headline: {type: string}
        running: {type: boolean}
        accepting: {type: boolean}
        hostname: {type: string}
        version: {type: string}
        started: {type: [string, 'null'], format: date-time}
        sessions: {type: integer}
        message_count: {type: integer}
        size: {type: integer}
        stages: {$ref: '#/components/schemas/Stages'}
        back_pressure: {$ref: '#/components/schemas/Pressure'}
        sandbox: {anyOf: [{$ref: '#/components/schemas/Sandbox'}, {type: 'null'}]}
        suspects: {type: array, items: {type: string}}
        problems: {type: array, items: {$ref: '#/components/schemas/Problem'}}
    Job:
      type: object
      required: [id, stage, agent, since]
      additionalProperties: false
      properties:
        id: {type: string}
        stage: {type: string}
        agent: {type: [string, 'null']}
        since: {type: string, format: date-time}
    Queue:
      type: object
      required: [id, kind, delivery_type, connector, next_hop, status, message_count, active_count, size, oldest, cause,
        last_error, last_retry, next_retry, retry_count, suspension, entered, left]
      additionalProperties: false
      properties:
        id: {type: string}
        kind: {enum: [submission, unreachable, poison, remote, local]}
        delivery_type: {type: [string, 'null']}
        connector: {type: [string, 'null']}
        next_hop: {type: [string, 'null']}
        status: {enum: [ready, active, retry, suspended]}
        message_count: {type: integer}
        active_count: {type: integer}
        size: {type: integer}
        oldest: {type: [string, 'null'], format: date-time}
        cause: {type: [string, 'null']}
        last_error: {type: [string, 'null']}
        last_retry: {type: [string, 'null'], format: date-time}
        next_retry: {type: [string, 'null'], format: date-time}
        retry_count: {type: integer}
        suspension: {anyOf: [{$ref: '#/components/schemas/Suspension'}, {type: 'null'}]}
        entered: {type: integer}
        left: {type: integer}
        jobs: {type: array, items: {$ref: '#/components/schemas/Job'}}
    Recipient:
      type: object
      required: [address, status, last_error]
      additionalProperties: false
      properties: {address: {type: string}, status: {type: string}, last_error: {type: [string, 'null']}}
    Message:
      type: object
      required: [id, queue, status, from, subject, message_id, size, source, listener, client_ip, user, priority, received,
        expires, retry_count, cause, last_error, next_retry, suspension, stage, agent, active_since, recipients]
      additionalProperties: false
      properties:
        id: {type: string}
        queue: {type: string}
        status: {enum: [ready, active, retry, suspended, failed, removed, delivered]}
        from: {type: string}
        subject: {type: [string, 'null']}
        message_id: {type: [string, 'null']}
        size: {type: integer}
        source: {type: string}
        listener: {type: [string, 'null']}
        client_ip: {type: [string, 'null']}
        user: {type: [string, 'null']}
        priority: {enum: [low, normal, high]}
        received: {type: string, format: date-time}
        expires: {type: [string, 'null'], format: date-time}
        retry_count: {type: integer}
        cause: {type: string}
        last_error: {type: [string, 'null']}
        next_retry: {type: [string, 'null'], format: date-time}
        suspension: {anyOf: [{$ref: '#/components/schemas/Suspension'}, {type: 'null'}]}
        stage: {type: [string, 'null']}
        agent: {type: [string, 'null']}
        active_since: {type: [string, 'null'], format: date-time}
        recipients: {type: array, items: {$ref: '#/components/schemas/Recipient'}}
    Header:
      type: object
      required: [name, value]
      additionalProperties: false
      properties: {name: {type: string}, value: {type: string}}
    Group:
      type: object
      required: [value, message_count, size, oldest, queues, last_error]
      properties:
        value: {}
        message_count: {type: integer}
        size: {type: integer}
        oldest: {type: string, format: date-time}
        queues: {type: array, items: {type: string}}
        last_error: {type: [string, 'null']}
    Event:
      type: object
      required: [time, event, id, message_id, from, recipients, subject, client_ip, queue, detail]
      additionalProperties: false
      properties:
        time: {type: string, format: date-time}
        event: {type: string}
        id: {type: [string, 'null']}
        message_id: {type: [string, 'null']}
        from: {type: string}
        recipients: {type: array, items: {type: string}}
        subject: {type: [string, 'null']}
        client_ip: {type: [string, 'null']}
        queue: {type: [string, 'null']}
        detail: {type: [string, 'null']}
        server: {type: string}
    AuditEntry:
      type: object
      required: [time, user, action, detail, result]
      additionalProperties: false
      properties:
        time: {type: string, format: date-time}
        user: {type: string}
        action: {type: string}
        detail: {type: [string, 'null']}
        result: {type: string}
    Device:
      type: object
      required: [name, description, owner, addresses, recipients, senders, message_size, state, last_sent, tls, source,
        version, changed, changed_by, problem]
      additionalProperties: false
      properties:
        name: {type: string}
        description: {type: [string, 'null']}
        owner: {type: [string, 'null']}
        addresses: {type: array, items: {type: string}}
        recipients: {type: string}
        senders: {type: array, items: {type: string}}
        message_size: {type: [string, 'null']}
        state: {enum: [active, silent, unseen, unknown]}
        last_sent: {type: [string, 'null'], format: date-time}
        tls: {enum: ['yes', 'no', null]}
        source: {enum: [managed, file]}
        version: {type: [string, 'null']}
        changed: {type: [string, 'null'], format: date-time}
        changed_by: {type: [string, 'null']}
        problem: {type: [string, 'null'], description: Why it is not in force}
    Login:
      type: object
      required: [name, recipients, senders, source, version, changed, changed_by, problem]
      additionalProperties: false
      properties:
        name: {type: string}
        recipients: {type: [string, 'null']}
        senders: {type: array, items: {type: string}}
        source: {enum: [managed, file]}
        version: {type: [string, 'null']}
        changed: {type: [string, 'null'], format: date-time}
        changed_by: {type: [string, 'null']}
        problem: {type: [string, 'null'], description: Why it is not in force}
    Alias:
      type: object
      required: [name, forward_to, source, version, changed, changed_by, problem]
      additionalProperties: false
      properties:
        name: {type: string}
        forward_to: {type: array, items: {type: string}}
        source: {enum: [managed, file]}
        version: {type: [string, 'null']}
        changed: {type: [string, 'null'], format: date-time}
        changed_by: {type: [string, 'null']}
        problem: {type: [string, 'null'], description: Why it is not in force}
    Change:
      type: object
      required: [change, time, user, kind, entry_count, summary]
      additionalProperties: false
      properties:
        change: {type: string}
        time: {type: [string, 'null'], format: date-time}
        user: {type: string}
        kind: {type: string}
        entry_count: {type: integer}
        summary: {type: string}
    Changed:
      type: object
      additionalProperties: false
      properties:
        change: {type: [string, 'null'], description: For changes/undo}
        version: {type: string, description: Of all devices before the change; for devices/import}
        entries: {type: array, items: {type: object, required: [kind, name, action, detail]}}
        warnings: {type: array, items: {type: string}}
        pending_servers: {type: array, items: {type: string}}
        unchanged_count: {type: integer}
        target: {type: string}
        kind: {enum: [client, login]}
        count: {type: integer}
    Export:
      type: object
      required: [toml]
      additionalProperties: false
      properties:
        toml: {type: string}
    DoctorFinding:
      type: object
      required: [check, verdict, detail]
      additionalProperties: false
      properties:
        check: {type: string}
        verdict: {enum: [ok, warning, failed]}
        detail: {type: string}
    Totals:
      type: object
      required: [message_count, recipient_count, size, refusal_count, failure_count, delivered_count, without_tls_count,
        mean_delay, longest_delay, last_sent, last_without_tls]
      additionalProperties: false
      properties:
        client: {type: string}
        login: {type: string}
        sender: {type: string}
        domain: {type: string}
        connector: {type: string}
        day: {type: string}
        message_count: {type: integer}
        recipient_count: {type: integer}
        size: {type: integer}
        refusal_count: {type: integer}
        failure_count: {type: integer}
        delivered_count: {type: integer}
        without_tls_count: {type: integer}
        mean_delay: {type: [number, 'null'], description: In seconds}
        longest_delay: {type: [number, 'null'], description: In seconds}
        last_sent: {type: [string, 'null'], format: date-time}
        last_without_tls: {type: [string, 'null'], format: date-time}
    Client:
      type: object
      required: [client_ip, user, name, kind, listener, greeting, tls, first_seen, last_seen, message_count, recipient_count,
        size, refusal_count, last_refusal, senders]
      additionalProperties: false
      properties:
        client_ip: {type: [string, 'null']}
        user: {type: [string, 'null']}
        name: {type: [string, 'null']}
        kind: {enum: [trusted, stranger]}
        listener: {type: [string, 'null']}
        greeting: {type: [string, 'null']}
        tls: {type: [string, 'null']}
        first_seen: {type: string, format: date-time}
        last_seen: {type: string, format: date-time}
        message_count: {type: integer}
        recipient_count: {type: integer}
        size: {type: integer}
        refusal_count: {type: integer}
        last_refusal: {type: [string, 'null']}
        device: {type: [string, 'null'], description: The named client that has the address now}
        senders: {type: array, items: {type: string}}
    Finding:
      type: object
      required: [id, queue, cause, explanation, advice, from, recipients, subject, steps]
      additionalProperties: false
      properties:
        id: {type: [string, 'null']}
        queue: {type: [string, 'null']}
        cause: {type: [string, 'null']}
        explanation: {type: string}
        advice: {type: string}
        from: {type: string}
        recipients: {type: array, items: {type: string}}
        subject: {type: [string, 'null']}
        steps: {type: array, items: {type: string}}
        server: {type: string}
    TraceLine:
      type: object
      required: [time, mark, text]
      additionalProperties: false
      properties:
        time: {type: string, format: date-time}
        mark: {type: string}
        text: {type: string}
        conversation: {}
        direction: {type: string}
        listener: {type: [string, 'null']}
        client_ip: {type: [string, 'null']}
        connector: {type: [string, 'null']}
        queue: {type: [string, 'null']}
        host: {type: [string, 'null']}
    RoutedRecipient:
      type: object
      required: [address, queue, error]
      additionalProperties: false
      properties:
        address: {type: string}
        queue: {type: [string, 'null']}
        error: {type: [string, 'null']}
    Route:
      type: object
      required: [recipients, steps]
      additionalProperties: false
      properties:
        recipients: {type: array, items: {$ref: '#/components/schemas/RoutedRecipient'}}
        steps: {type: array, items: {type: string}}
        config_file: {type: string, description: The configuration that was used.}
        copies: {type: array, description: With output, items: {type: object, required: [recipients, message]}}
    Member:
      type: object
      required: [name, connected, reason]
      additionalProperties: false
      properties:
        name: {type: string}
        connected: {type: boolean}
        draining: {type: boolean}
        doubt: {type: [string, 'null']}
        reason: {type: [string, 'null']}
    ConnectorServer:
      type: object
      required: [name, state, seen, since, error]
      additionalProperties: false
      properties:
        name: {type: string}
        state: {enum: [up, down]}
        seen: {type: [string, 'null']}
        since: {type: [string, 'null'], format: date-time}
        error: {type: [string, 'null']}
    Connector:
      type: object
      required: [name, state, kind, to, cost, domains, hosts, flaps, servers]
      additionalProperties: false
      properties:
        name: {type: string}
        state: {enum: [up, down]}
        kind: {type: string}
        to: {type: [string, 'null']}
        cost: {type: integer}
        domains: {type: array, items: {type: string}}
        hosts: {type: array, items: {type: string}}
        flaps: {type: integer}
        problem: {type: [string, 'null']}
        servers: {type: array, items: {$ref: '#/components/schemas/ConnectorServer'}}
    RoutingGroup:
      type: object
      required: [name, version, epoch, master, members, connectors, domains, stores]
      additionalProperties: false
      properties:
        name: {type: string}
        version: {type: string}
        epoch: {type: integer}
        master: {type: [string, 'null']}
        members: {type: array, items: {$ref: '#/components/schemas/Member'}}
        connectors: {type: array, items: {$ref: '#/components/schemas/Connector'}}
        domains: {type: array, items: {type: string}}
        stores: {type: array, items: {type: string}}
    Server:
      type: object
      required: [name, group, address, error]
      additionalProperties: false
      properties:
        name: {type: string}
        group: {type: string}
        address: {type: string}
        error: {type: [string, 'null']}
    Copies:
      type: object
      required: [server, message_count, size]
      additionalProperties: false
      properties: {server: {type: string}, message_count: {type: integer}, size: {type: integer}}
    Topology:
      type: object
      required: [server, group, digest, route_computations, etcd_error, groups, servers, shadow_copies]
      additionalProperties: false
      properties:
        server: {type: string}
        group: {type: string}
        digest: {type: string}
        route_computations: {type: integer}
        etcd_error: {type: [string, 'null']}
        groups: {type: array, items: {$ref: '#/components/schemas/RoutingGroup'}}
        servers: {type: array, items: {$ref: '#/components/schemas/Server'}}
        shadow_copies: {type: array, items: {$ref: '#/components/schemas/Copies'}}
        without_copy: {type: integer}
    Permission:
      type: object
      required: [who, level, inherited]
      additionalProperties: false
      properties: {who: {type: string}, level: {type: string}, inherited: {type: boolean}}
    Folder:
      type: object
      required: [id, path, name, description, address, replicas, permissions, item_count, maildir]
      additionalProperties: false
      properties:
        id: {type: string}
        path: {type: string}
        name: {type: string}
        description: {type: [string, 'null']}
        address: {type: [string, 'null']}
        replicas: {type: array, items: {type: string}}
        permissions: {type: array, items: {$ref: '#/components/schemas/Permission'}}
        item_count: {type: [integer, 'null']}
        maildir: {type: [string, 'null']}
        inherits: {type: boolean}
        warning: {type: string}
    Replica:
      type: object
      required: [folder, replica, state, missing_count, missing, since, heard, asked, next_request]
      additionalProperties: false
      properties:
        folder: {type: string}
        replica: {type: string}
        state: {type: string}
        missing_count: {type: integer}
        missing: {type: [string, 'null']}
        since: {type: [string, 'null'], format: date-time}
        heard: {type: [string, 'null'], format: date-time}
        asked: {type: [string, 'null']}
        next_request: {type: [string, 'null'], format: date-time}
    Item:
      type: object
      required: [id, from, subject, size, time, version, change, shown]
      additionalProperties: false
      properties:
        id: {type: string}
        from: {type: [string, 'null']}
        subject: {type: [string, 'null']}
        size: {type: integer}
        time: {type: string, format: date-time}
        version: {type: string}
        change: {type: string}
        shown: {type: boolean}
        message: {type: string}
    DnsQuery:
      type: object
      required: [name, type, ok, answer, ttl]
      additionalProperties: false
      properties:
        name: {type: string}
        type: {type: string}
        ok: {type: boolean}
        answer: {type: string}
        ttl: {type: integer}
    DnsWalk:
      type: object
      required: [domain, queries, hosts, error, permanent]
      additionalProperties: false
      properties:
        domain: {type: string}
        queries: {type: array, items: {$ref: '#/components/schemas/DnsQuery'}}
        hosts: {type: array, items: {type: string}}
        error: {type: [string, 'null']}
        permanent: {type: boolean}
    ProbeStep:
      type: object
      required: [host, stage, ok, detail]
      additionalProperties: false
      properties: {host: {type: string}, stage: {type: string}, ok: {type: boolean}, detail: {type: string}}
    Block:
      type: object
      required: [target, by, at, reason]
      additionalProperties: false
      properties:
        target: {type: string}
        by: {type: string}
        at: {type: string, format: date-time}
        reason: {type: [string, 'null']}
    LogLevel:
      type: object
      required: [component, level]
      additionalProperties: false
      properties: {component: {type: string}, level: {type: string}}
    Move:
      type: object
      required: [from_queue, to_queue, message_count, suspended]
      additionalProperties: false
      properties:
        from_queue: {type: string}
        to_queue: {type: [string, 'null']}
        message_count: {type: integer}
        suspended: {type: boolean}
    Count:
      type: object
      required: [count]
      additionalProperties: false
      properties:
        count: {type: integer}
        in_delivery: {type: integer}
        withdrawn_reports: {type: integer}
        no_undo: {type: string}
    QueueCount:
      type: object
      required: [count, queues, message_count]
      additionalProperties: false
      properties:
        count: {type: integer}
        queues: {type: array, items: {type: string}}
        message_count: {type: integer}
        empty: {type: array, items: {type: string}, description: Those of several named queues that hold no mail}
    ExportPiece:
      type: object
      required: [id]
      additionalProperties: false
      properties: {id: {type: string}, data: {type: string}, problem: {type: [string, 'null']}}
    Drained:
      type: object
      required: [drained, message_count, sessions, failed, held]
      additionalProperties: false
      properties:
        drained: {type: boolean}
        message_count: {type: integer}
        files: {type: integer, description: Those of `message_count` that are still files from sendmail or pickup.}
        sessions: {type: integer}
        failed: {type: integer}
        copies:
          type: array
          items:
            type: object
            properties: {server: {type: string}, message_count: {type: integer}, reason: {type: string}}
        held: {type: array, items: {$ref: '#/components/schemas/Group'}}
    FlowPoint:
      type: object
      required: [time, received, refused, delivered, deferred, failed, queued, mean_delay, longest_delay]
      additionalProperties: false
      properties:
        time: {type: string, format: date-time}
        received: {type: number}
        refused: {type: number}
        delivered: {type: number}
        deferred: {type: number}
        failed: {type: number}
        queued: {type: integer}
        mean_delay: {type: [number, 'null']}
        longest_delay: {type: [number, 'null']}
        follows_gap: {type: boolean}
    Alert:
      type: object
      required: [kind, about, text, since]
      additionalProperties: false
      properties:
        kind: {type: string}
        about: {type: string}
        text: {type: string}
        since: {type: string, format: date-time}
    Field:
      type: object
      required: [name, type, values]
      additionalProperties: false
      properties:
        name: {type: string}
        type: {enum: [text, number, time, list]}
        values: {type: array, items: {type: string}}
    ApiRoute:
      type: object
      required: [method, path, arguments, roles]
      additionalProperties: false
      properties:
        method: {type: string}
        path: {type: string}
        arguments: {type: array, items: {type: string}}
        roles: {type: array, items: {type: string}}
    MailEvent:
      type: object
      required: [event_id, type, time, server, id, message_id, from, recipients, subject, queue, detail]
      additionalProperties: false
      properties:
        event_id: {type: string}
        type: {enum: [received, delivered, deferred, failed, removed]}
        time: {type: string, format: date-time}
        server: {type: string}
        id: {type: string}
        message_id: {type: string}
        from: {type: string}
        recipients: {type: array, items: {type: string}}
        subject: {type: string}
        queue: {type: string}
        detail: {type: string}
    AlertEvent:
      type: object
      required: [event_id, type, time, server, state, kind, about, text, since]
      additionalProperties: false
      properties:
        event_id: {type: string}
        type: {type: string}
        time: {type: string, format: date-time}
        server: {type: string}
        state: {enum: [started, ended]}
        kind: {type: string}
        about: {type: string}
        text: {type: string}
        since: {type: string, format: date-time}
    Events:
      type: object
      required: [events]
      properties:
        events:
          type: array
          items:
            anyOf:
            - {$ref: '#/components/schemas/MailEvent'}
            - {$ref: '#/components/schemas/AlertEvent'}
