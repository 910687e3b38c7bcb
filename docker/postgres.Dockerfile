# The Postgres image, with the old names of time zones. Without them it refuses a client whose zone is
# Asia/Calcutta or US/Eastern.
ARG AIRFLOW_IMAGE
ARG POSTGRES_BASE
FROM ${AIRFLOW_IMAGE} AS airflow
FROM ${POSTGRES_BASE}
COPY --from=airflow /usr/share/zoneinfo /usr/share/zoneinfo
