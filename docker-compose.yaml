# Start this with `make up`, and run other Compose commands through scripts/compose: both supply the
# secrets and the values that dropflow.stack.environment works out. A variable with no value is passed on.
# scripts/up and scripts/down keep the order of starting and stopping; after a reboot any order works.

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-probe: &probe
  interval: 10s
  timeout: 12s
  retries: 3
  start_period: 180s

# All that a worker, and so task code, is told.
x-task-environment: &task-environment
  AIRFLOW__CORE__EXECUTOR:
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL:
  AIRFLOW__CELERY__BROKER_URL:
  AIRFLOW__CELERY__RESULT_BACKEND:
  AIRFLOW__CELERY__CELERY_CONFIG_OPTIONS:
  AIRFLOW__CELERY__WORKER_CONCURRENCY:
  AIRFLOW__DROPFLOW__FAN_OUT:
  AIRFLOW__DROPFLOW__FEED_LANE:
  AIRFLOW__LOGGING__BASE_LOG_FOLDER:
  AIRFLOW__LOGGING__REMOTE_LOGGING:
  AIRFLOW__LOGGING__REMOTE_BASE_LOG_FOLDER:
  AIRFLOW__LOGGING__REMOTE_LOG_CONN_ID:
  DROPFLOW_STORE:
  DROPFLOW_EXAMPLE_IMAGE:
  FEED_SLOTS:

x-control-environment: &control-environment
  <<: *task-environment
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN:
  AIRFLOW__CORE__FERNET_KEY:
  AIRFLOW__CORE__PARALLELISM:
  AIRFLOW__API__SECRET_KEY:
  AIRFLOW__API_AUTH__JWT_SECRET:
  DROPFLOW_WAREHOUSE:
  DROPFLOW_DEFAULT_POOL:
  DROPFLOW_FEED_POOL:
  KEEP_LOGS_DAYS:
  KEEP_HISTORY_DAYS:
  KEEP_FEED_RUNS:
  PRUNE_EVERY_SECONDS:

x-airflow: &airflow
  <<: *service
  image: ${AIRFLOW_IMAGE:?run make up}
  user: ${SERVICE_USER:?run make up}
  cap_add: [CHOWN, DAC_OVERRIDE, LEASE]
  # An enforcing SELinux would deny the mounts below, and `:z` would relabel the user's files.
  security_opt: [label=disable]
  env_file: [.env, .private.env]
  environment: *control-environment
  labels:
    # Services read config/airflow.cfg and the library once, so a change to either must replace them.
    dropflow.code: ${CODE_DIGEST:-}
  volumes:
    - ./dags:/opt/airflow/dags:ro
    - ./plugins:/opt/airflow/plugins:ro
    - ./config:/opt/airflow/config:ro
    - ./data:/data
    - logs:/opt/airflow/logs

services:
  postgres:
    <<: *service
    image: ${POSTGRES_IMAGE:?run make up}
    user: postgres
    # A connection for each slot of many workers; fewer checkpoints in the middle of a large load.
    command: [postgres, -c, max_connections=200, -c, max_wal_size=4GB]
    shm_size: 256m
    stop_grace_period: 60s
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
      PGDATA: ${POSTGRES_FOLDER:?run make up}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256 --data-checksums
    ports: ["127.0.0.1:${WAREHOUSE_PORT}:5432"]
    volumes: ["postgres:${POSTGRES_MOUNT}"]
    healthcheck:
      <<: *probe
      # Over TCP, because the official image's first start answers on the socket before it is ready.
      test: [CMD, "/usr/lib/postgresql/${POSTGRES_VERSION}/bin/pg_isready", -q, -h, 127.0.0.1]

  redis:
    <<: *service
    image: ${REDIS_IMAGE:?run make up}
    user: redis
    # Nothing is saved: Postgres knows every task, and the scheduler queues lost ones again.
    # The password goes in a file, out of the process list.
    command: [sh, -c, 'echo "requirepass $$REDISCLI_AUTH" >/tmp/redis.conf && exec redis-server /tmp/redis.conf --save ""']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make up}
    tmpfs: [/data]
    healthcheck:
      <<: *probe
      test: [CMD, redis-cli, -e, ping]

  init:
    <<: *airflow
    restart: "no"
    command: [python, -m, dropflow.stack.init]
    environment:
      <<: *control-environment
      DROPFLOW_POSTGRES_ADMIN:
      ADMIN_PASSWORD:
      READER_PASSWORD:

  webserver:
    <<: *airflow
    # A proxy's headers count only if FORWARDED_ALLOW_IPS in .env names it.
    command: [python, -m, dropflow.stack.launch, api-server, --proxy-headers]
    ports: ["127.0.0.1:${PORT}:8080"]
    volumes:
      - ./dags:/opt/airflow/dags:ro
      - ./plugins:/opt/airflow/plugins:ro
      - ./config:/opt/airflow/config:ro
      # The Drops page edits the feeds' settings.
      - ./config/feeds:/opt/airflow/config/feeds
      - ./data:/data
      - logs:/opt/airflow/logs
    healthcheck: {<<: *probe, test: [CMD, /opt/dropflow/probe, webserver]}

  scheduler:
    <<: *airflow
    command: [python, -m, dropflow.stack.launch, scheduler]
    stop_grace_period: ${STOP_SECONDS}s
    healthcheck: {<<: *probe, test: [CMD, /opt/dropflow/probe, scheduler]}

  dag-processor:
    <<: *airflow
    command: [python, -m, dropflow.stack.launch, dag-processor]
    healthcheck: {<<: *probe, test: [CMD, /opt/dropflow/probe, dag-processor]}

  triggerer:
    <<: *airflow
    command: [python, -m, dropflow.stack.launch, triggerer, --skip-serve-logs]
    healthcheck: {<<: *probe, test: [CMD, /opt/dropflow/probe, triggerer]}

  worker:
    <<: *airflow
    command: [python, -m, dropflow.stack.launch, celery, worker, --skip-serve-logs, --without-gossip, --without-mingle]
    environment: *task-environment
    stop_grace_period: ${STOP_SECONDS}s
    healthcheck: {<<: *probe, test: [CMD, /opt/dropflow/probe, worker]}

volumes:
  postgres:
    name: ${POSTGRES_VOLUME:?run make up}
  logs:
