# The image of a task's pod. A pod has no mounts from this host, so it holds the DAGs, plugins and settings.
ARG AIRFLOW_IMAGE
FROM ${AIRFLOW_IMAGE}
ENTRYPOINT ["tini", "--", "python", "-m", "dropflow.stack.pod"]
COPY --chown=50000:50000 . /opt/airflow/
# COPY keeps the checkout's modes. A pod cannot write bytecode, and each would compile the library again.
RUN find . -user 50000 -exec chmod u=rwX,go=rX {} + && { python -m compileall -qq . || true; }
