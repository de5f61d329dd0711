# First run `sh infra/compose/make-env.sh`. docs/operations/deploy.md is the manual.
name: tailwatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-tailwatch: &tailwatch
  <<: *service
  build:
    context: .
    args:
      EXTRA_PACKAGES: ${EXTRA_PACKAGES:-}
  # Builds and targets on the local fleet leave orphans, which the first process must reap.
  init: true
  cap_drop: [ALL]
  env_file: .env
  environment:
    DATABASE_URL: postgresql://tailwatch:${TAILWATCH_COMPOSE_POSTGRES_PASSWORD:?run infra/compose/make-env.sh}@postgres:5432/tailwatch
    REDIS_URL: redis://:${TAILWATCH_COMPOSE_REDIS_PASSWORD:?run infra/compose/make-env.sh}@redis:6379/0
    PROMETHEUS_URL: http://tailwatch:${TAILWATCH_METRICS_TOKEN:?run infra/compose/make-env.sh}@prometheus:9090
    TAILWATCH_SECRET_KEY: ${TAILWATCH_SECRET_KEY:?run infra/compose/make-env.sh}
    TAILWATCH_ENCRYPTION_KEY: ${TAILWATCH_ENCRYPTION_KEY:?run infra/compose/make-env.sh}
    TAILWATCH_METRICS_TOKEN: ${TAILWATCH_METRICS_TOKEN:?run infra/compose/make-env.sh}
    # It is in .env, but is Grafana's alone.
    TAILWATCH_COMPOSE_GRAFANA_PASSWORD: ""
    AWS_CONFIG_FILE: /var/lib/tailwatch/credentials/aws/config
    AWS_SHARED_CREDENTIALS_FILE: /var/lib/tailwatch/credentials/aws/credentials
  volumes:
    - &artifacts artifacts:/var/lib/tailwatch-artifacts
    # These are inside the home, which builds on the local fleet cannot reach.
    - &credentials ./credentials:/var/lib/tailwatch/credentials:ro
    - &binaries ./binaries:/var/lib/tailwatch/binaries:ro
    # Shared and kept, so that any worker has the providers to destroy a lease with.
    - &cache cache:/var/lib/tailwatch/cache
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-checked: &checked
  interval: 10s
  timeout: 15s
  retries: 3
  start_period: 1m

services:
  migrate:
    <<: *tailwatch
    restart: "no"
    command:
      - sh
      - -ec
      - |
        python -m tailwatch.manage migrate
        python -m tailwatch.manage grafana_role
        python -m tailwatch.manage prometheus_password "$$0"
      - /var/lib/tailwatch-prometheus
    volumes:
      - *artifacts
      - *credentials
      - *binaries
      - *cache
      - prometheus-password:/var/lib/tailwatch-prometheus
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *tailwatch
    command: [gunicorn, "--config=python:tailwatch.site.gunicorn", "--bind=0.0.0.0:8000"]
    ports:
      - ${TAILWATCH_COMPOSE_WEB_ADDRESS:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *checked
      test: [CMD, curl, -sS, --fail-with-body, "--noproxy", "*", "http://127.0.0.1:8000/healthz"]

  worker:
    <<: *tailwatch
    command:
      - celery
      - --quiet
      - --app=tailwatch_workers.tasks
      - worker
      - --pool=threads
      - --concurrency=10
      - --queues=measure,terraform,reap,deliver,default
      - --without-gossip
      - --without-mingle
      - --without-heartbeat
    deploy:
      replicas: ${TAILWATCH_COMPOSE_WORKERS:-2}
    # Time for a step of measuring to end. One that is cut short is taken up by another worker.
    stop_grace_period: 1m
    healthcheck:
      <<: *checked
      interval: 30s
      test: [CMD, python, -m, tailwatch.probe, worker]

  scheduler:
    <<: *tailwatch
    command: [python, -m, tailwatch_workers.scheduler]
    healthcheck:
      <<: *checked
      interval: 30s
      test: [CMD, python, -m, tailwatch.probe, scheduler]

  postgres:
    <<: *service
    image: postgres:18.1-trixie
    # A worker's every thread may hold two connections.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: tailwatch
      POSTGRES_DB: tailwatch
      POSTGRES_PASSWORD: ${TAILWATCH_COMPOSE_POSTGRES_PASSWORD:?run infra/compose/make-env.sh}
      # The built-in locale sorts alike under every image, so an upgrade spoils no index.
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=builtin --builtin-locale=C.UTF-8
    volumes:
      - postgres:/var/lib/postgresql
    shm_size: 256m
    stop_grace_period: 1m
    healthcheck:
      <<: *checked
      # Over TCP, since the server that makes the database at the first start listens on none.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tailwatch]

  redis:
    <<: *service
    image: redis:8.4.0-alpine
    user: redis
    cap_drop: [ALL]
    # It saves nothing, as PostgreSQL has all that matters. Arguments would show the password.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass $$REDISCLI_AUTH
        save ""
        END
    environment:
      REDISCLI_AUTH: ${TAILWATCH_COMPOSE_REDIS_PASSWORD:?run infra/compose/make-env.sh}
    healthcheck:
      <<: *checked
      test: [CMD, redis-cli, -e, ping]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    cap_drop: [ALL]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --web.config.file=/etc/prometheus/password/web.yml
    volumes:
      - ./dashboards/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./dashboards/prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - ./infra/compose/targets.json:/etc/prometheus/targets.json:ro
      - prometheus:/prometheus
      - prometheus-password:/etc/prometheus/password:ro
    secrets:
      - {source: metrics-token, target: /etc/prometheus/metrics-token}
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      <<: *checked
      # It must ask for its password, which an argument would show.
      test: [CMD, sh, -c, "wget -S -O /dev/null http://127.0.0.1:9090/-/ready 2>&1 | grep -q 'HTTP/1.1 401'"]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.3
    cap_drop: [ALL]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${TAILWATCH_COMPOSE_GRAFANA_PASSWORD:?run infra/compose/make-env.sh}
      GF_SERVER_ROOT_URL: ${TAILWATCH_GRAFANA_URL:-http://localhost:3000}
      GF_USERS_ALLOW_SIGN_UP: "false"
      # Grafana has no projects, so it is closed to all but `admin` and those whom `admin` gives a role.
      GF_AUTH_ANONYMOUS_ENABLED: "false"
      GF_USERS_AUTO_ASSIGN_ORG_ROLE: None
      GF_USERS_ALLOW_ORG_CREATE: "false"
      GF_SNAPSHOTS_ENABLED: "false"
      GF_PUBLIC_DASHBOARDS_ENABLED: "false"
      GF_METRICS_ENABLED: "false"
      GF_LOG_CONSOLE_FORMAT: json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      TAILWATCH_GRAFANA_DATABASE_PASSWORD: ${TAILWATCH_GRAFANA_DATABASE_PASSWORD:?run infra/compose/make-env.sh}
      TAILWATCH_METRICS_TOKEN: ${TAILWATCH_METRICS_TOKEN:?run infra/compose/make-env.sh}
    ports:
      - ${TAILWATCH_COMPOSE_GRAFANA_ADDRESS:-127.0.0.1:3000}:3000
    volumes:
      - grafana:/var/lib/grafana
      - ./dashboards/grafana/dashboards:/var/lib/grafana/dashboards:ro
      - ./dashboards/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
    depends_on:
      migrate: {condition: service_completed_successfully}
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

secrets:
  metrics-token:
    environment: TAILWATCH_METRICS_TOKEN

volumes:
  artifacts:
  cache:
  postgres:
  prometheus:
  prometheus-password:
  grafana:
