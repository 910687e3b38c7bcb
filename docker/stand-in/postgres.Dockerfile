# Stands in for the official postgres image on a host with no registry: same variables, paths and user id.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
ARG VERSION
RUN groupadd --system --gid 999 postgres \
    && useradd --system --uid 999 --gid postgres --home-dir /var/lib/postgresql postgres \
    && mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
    && apt-get update \
    && apt-get install -y --no-install-recommends "postgresql-${VERSION}" locales \
    && rm -rf /var/lib/apt/lists/* \
    && localedef --inputfile en_US --charmap UTF-8 en_US.UTF-8 \
    && install -d -o postgres -g postgres /var/lib/postgresql/data /var/run/postgresql
ENV PATH=/usr/lib/postgresql/${VERSION}/bin:$PATH PGDATA=/var/lib/postgresql/data LANG=en_US.utf8
COPY postgres-entrypoint /usr/local/bin/
USER postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["postgres-entrypoint"]
CMD ["postgres"]
