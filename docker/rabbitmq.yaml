# Added when BROKER is rabbitmq. Redis is then not started.
services:
  rabbitmq:
    image: ${RABBITMQ_IMAGE:?run make up}
    user: rabbitmq
    restart: unless-stopped
    cap_drop: [ALL]
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: "3"}
    environment:
      RABBITMQ_DEFAULT_USER: dropflow
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?run make up}
      # Erlang's own ports give full control of the server, so they stay inside the container.
      RABBITMQ_NODENAME: rabbit@localhost
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: -kernel inet_dist_use_interface {127,0,0,1}
      ERL_EPMD_ADDRESS: 127.0.0.1
    # Nothing is saved: Postgres knows every task, and the scheduler queues lost ones again.
    tmpfs: ["/var/lib/rabbitmq:mode=1777"]
    healthcheck:
      # The port opens last, once the server is ready. rabbitmq-diagnostics would start a second Erlang each time.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 10s
      timeout: 12s
      retries: 3
      start_period: 180s

  init:
    environment:
      CELERY_DB_PASSWORD:
