# A Go service with PostgreSQL, whose requests need a bearer token.
# It needs go and PostgreSQL's server programs, which refuse to run as root.
build:
  run: go build -o orders .
  env:
    GOCACHE: ${{ CACHE_GO }}
  outputs: orders
  caches: go
target:
  helpers:
    db:
      prepare: '"$(pg_config --bindir)/initdb" -D data -U shop --auth=trust --no-sync'
      start: exec "$(pg_config --bindir)/postgres" -D data -h "$HOST" -p "$PORT" -k '' -F
      ready_command: pg_isready -h "$HOST" -p "$PORT"
  env:
    DATABASE_URL: postgres://shop@${{ DB_HOST }}:${{ DB_PORT }}/postgres
  start: exec ./orders serve
  ready: /healthz
  before_trial: echo "TOKEN=$(./orders seed)" >"$TAILWATCH_OUTPUT"
  headers:
    Authorization: Bearer ${{ trial.TOKEN }}
scenarios:
  orders:
    load:
      rps: 500
      connections: 4
      requests:
        - {name: read, weight: 9, path: /orders/42, expect: 200}
        - {name: write, method: POST, path: /orders, body: '{"item": "tea"}', expect: 201}
    watch: {read.p50: 5%, write.p50: 10%, cpu_per_request: 5%}
