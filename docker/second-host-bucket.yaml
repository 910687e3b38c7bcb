# Added by `make worker` when the main stack has a STORE.
services:
  worker:
    environment:
      # Nothing prunes this host's logs, so each goes once it is in the bucket.
      AIRFLOW__LOGGING__DELETE_LOCAL_LOGS: "True"
    volumes:
      # Not a folder, so that a task which needs the main host's disk fails, and does not find it empty.
      - /dev/null:/data:ro
