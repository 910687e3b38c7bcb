# Stands in for the official postgres image on a host with no registry. It has the same variables, user id
# and volume, and no folder that the official one lacks.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
ARG VERSION
RUN groupadd --system --gid 999 postgres \
    && useradd --system --uid 999 --gid postgres --home-dir /var/lib/postgresql postgres \
    && mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
    && apt-get update \
    && apt-get install -y --no-install-recommends locales \
        $([ -d "/usr/lib/postgresql/${VERSION}" ] || echo "postgresql-${VERSION}") \
    && rm -rf /var/lib/apt/lists/* \
    && localedef --inputfile en_US --charmap UTF-8 en_US.UTF-8
ARG DATA_VOLUME
ARG DATA_FOLDER
RUN install -d -m 1777 -o postgres -g postgres /var/lib/postgresql "${DATA_VOLUME}" /var/run/postgresql
ENV PATH=$PATH:/usr/lib/postgresql/${VERSION}/bin PGDATA=${DATA_FOLDER} LANG=en_US.utf8
VOLUME ${DATA_VOLUME}
COPY postgres-entrypoint /usr/local/bin/
RUN chmod 755 /usr/local/bin/postgres-entrypoint
STOPSIGNAL SIGINT
ENTRYPOINT ["postgres-entrypoint"]
CMD ["postgres"]
