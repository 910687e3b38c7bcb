# Stands in for the official rabbitmq image on a host with no registry. It has the same variables, user id,
# volume and folders, and runs the server's own scripts instead of Debian's wrappers.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN groupadd --system --gid 999 rabbitmq \
    && useradd --system --uid 999 --gid rabbitmq --home-dir /var/lib/rabbitmq rabbitmq \
    && apt-get update \
    && apt-get install -y --no-install-recommends rabbitmq-server \
    && rm -rf /var/lib/apt/lists/* /var/lib/rabbitmq /var/log/rabbitmq /etc/rabbitmq \
    && install -d -m 1777 -o rabbitmq -g rabbitmq /var/lib/rabbitmq /var/log/rabbitmq /etc/rabbitmq /etc/rabbitmq/conf.d
# Debian's server is older than 4.3, so it is told to deny what 4.3 denies.
RUN printf '%s\n' 'loopback_users.guest = false' 'log.console = true' \
        'deprecated_features.permit.transient_nonexcl_queues = false' \
        'deprecated_features.permit.global_qos = false' \
        'deprecated_features.permit.queue_master_locator = false' >/etc/rabbitmq/conf.d/10-defaults.conf
ENV PATH=/usr/lib/rabbitmq/bin:$PATH HOME=/var/lib/rabbitmq LANG=C.UTF-8 RUNNING_UNDER_SYSTEMD=true
VOLUME /var/lib/rabbitmq
CMD ["rabbitmq-server"]
