# The image of every Airflow service. It holds packages only: DAGs, plugins and settings are mounted.
ARG BASE_IMAGE=debian:trixie-slim

FROM ${BASE_IMAGE} AS system
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates libcap2-bin postgresql-client-17 python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && find / -xdev -type f -perm /6000 -exec chmod a-s {} +
ENV PATH=/opt/venv/bin:/usr/lib/postgresql/17/bin:$PATH LANG=C.UTF-8

# A stage of its own, so that the host's package index and certificates stay out of the image.
FROM system AS packages
ARG PIP_INDEX_URL
WORKDIR /build
COPY .local/host-certificates.pem docker/install-packages requirements/stack.txt ./
RUN ./install-packages locked
COPY requirements.txt ./
RUN ./install-packages own

FROM system
# Old names of time zones, such as US/Eastern, which files and SQL clients still use.
RUN apt-get update \
    && apt-get install -y --no-install-recommends tzdata-legacy \
    && rm -rf /var/lib/apt/lists/*
COPY --from=packages /opt/venv /opt/venv
# Dropped files belong to whoever sent them. This copy of setpriv passes a non-root service the three file
# capabilities that docker-compose.yaml allows; docs/architecture.md gives the reason for each.
RUN cp /usr/bin/setpriv /usr/local/bin/setpriv-files \
    && setcap cap_chown,cap_dac_override,cap_lease+p /usr/local/bin/setpriv-files \
    && install -d -m 1777 /opt/airflow /opt/airflow/logs
COPY docker/entrypoint docker/probe /opt/dropflow/
# COPY keeps the checkout's modes, which depend on its umask.
RUN chmod -R 755 /opt/dropflow
ENV AIRFLOW_HOME=/opt/airflow \
    AIRFLOW_CONFIG=/opt/airflow/config/airflow.cfg \
    PYTHONPATH=/opt/airflow/plugins \
    HOME=/tmp \
    USER=airflow
WORKDIR /opt/airflow
USER 50000:50000
ENTRYPOINT ["tini", "--", "/opt/dropflow/entrypoint"]
