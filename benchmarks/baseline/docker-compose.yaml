# Stock Airflow: our images under the settings and health probes of Airflow's official compose file.
# Neither config/airflow.cfg nor dropflow.stack.launch reaches these services.

x-probe: &probe
  interval: 30s
  timeout: 10s
  retries: 5
  start_period: 30s

x-environment: &environment
  AIRFLOW_CONFIG: /opt/airflow/airflow.cfg
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "true"
  AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK: "true"
  AIRFLOW__CELERY__RESULT_BACKEND: db+${AIRFLOW__DATABASE__SQL_ALCHEMY_CONN}
  AIRFLOW__CELERY__BROKER_URL:
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN:
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL:
  AIRFLOW__CORE__FERNET_KEY:
  AIRFLOW__API__SECRET_KEY:
  AIRFLOW__API_AUTH__JWT_SECRET:
  # Both sides idle with the same examples: ours, which import the library and expect sensors to defer.
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE: "true"
  PYTHONPATH: /opt/library

x-airflow: &airflow
  image: ${AIRFLOW_IMAGE}
  user: ${SERVICE_USER}
  cap_add: [LEASE]
  environment: *environment
  volumes:
    - ./dags:/opt/airflow/dags:ro
    - ./plugins/dropflow:/opt/library/dropflow:ro
    - ./plugins/line_count.py:/opt/library/line_count.py:ro
    - ./http-probe:/opt/http-probe:ro
    - ./data:/data
    - logs:/opt/airflow/logs

services:
  postgres:
    image: ${POSTGRES_IMAGE}
    user: postgres
    command: [postgres]
    environment:
      POSTGRES_PASSWORD:
    ports: ["127.0.0.1:${WAREHOUSE_PORT}:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -U, airflow]
      interval: 10s

  redis:
    image: ${REDIS_IMAGE}
    user: redis
    command: [sh, -c, 'exec redis-server --dir /tmp --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 10s

  # Makes the databases, the login and the connections, and has ended before anything is measured.
  init:
    <<: *airflow
    command: [python, -m, dropflow.stack.init]
    environment:
      <<: *environment
      DROPFLOW_POSTGRES_ADMIN:
      DROPFLOW_WAREHOUSE:
      ADMIN_PASSWORD:
      READER_PASSWORD:

  webserver:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:${PORT}:8080"]
    healthcheck: {<<: *probe, test: [CMD, /opt/http-probe, "8080", /api/v2/monitor/health]}

  scheduler:
    <<: *airflow
    command: [airflow, scheduler]
    healthcheck: {<<: *probe, test: [CMD, /opt/http-probe, "8974", /health]}

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *probe
      test: airflow jobs check --job-type DagProcessorJob --hostname "$$HOSTNAME"

  triggerer:
    <<: *airflow
    command: [airflow, triggerer]
    healthcheck:
      <<: *probe
      test: airflow jobs check --job-type TriggererJob --hostname "$$HOSTNAME"

  worker:
    <<: *airflow
    command: [airflow, celery, worker]
    healthcheck:
      <<: *probe
      test: celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -d "celery@$$HOSTNAME"

volumes:
  postgres:
  logs:
