# Added by `make worker` when the main stack has no STORE, and so shares its folders.
services:
  worker:
    entrypoint: [tini, --, /opt/dropflow/entrypoint, /opt/dropflow/with-shared-data]
    environment:
      MAIN_STACK:
      DROPFLOW_FEED_SETTINGS: /feed-settings
    volumes:
      - ./docker/with-shared-data:/opt/dropflow/with-shared-data:ro
      # By itself, because a link or a mount inside config/ would not show in the container.
      - ./config/feeds:/feed-settings:ro
