# The Airflow image with the Kubernetes packages, for a stack that names a cluster.
ARG AIRFLOW_BASE

# A stage of its own, so that the host's package index and certificates stay out of the image.
FROM ${AIRFLOW_BASE} AS packages
USER 0
ARG PIP_INDEX_URL
WORKDIR /build
COPY .local/host-certificates.pem docker/install-kubernetes requirements/kubernetes.txt ./
RUN sh install-kubernetes

FROM ${AIRFLOW_BASE}
COPY --from=packages /added /opt/venv
