# Added by `make worker`, which starts no other service.
services:
  worker:
    entrypoint: [tini, --, /opt/dropflow/entrypoint, /opt/dropflow/with-shared-data]
    environment:
      # The stored connection names a host that only the main stack's network knows.
      AIRFLOW_CONN_WAREHOUSE:
      MAIN_STACK:
      DROPFLOW_FEED_SETTINGS: /feed-settings
    volumes:
      - ./docker/with-shared-data:/opt/dropflow/with-shared-data:ro
      # By itself, because a link or a mount inside config/ would not show in the container.
      - ./config/feeds:/feed-settings:ro
