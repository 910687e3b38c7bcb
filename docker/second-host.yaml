# Added by `make worker`, which starts no other service.
services:
  worker:
    environment:
      # The stored connection names a host that only the main stack's network knows.
      AIRFLOW_CONN_WAREHOUSE:
