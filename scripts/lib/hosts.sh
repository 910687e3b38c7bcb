# Workers on other hosts: what the main stack offers them, and how they find it.

# Written on the main host, and copied by hand to JOIN_FILE on the other.
OFFER_FILE=.local/worker.env
JOIN_FILE=.worker.env
# A mark in each shows another host that it has the real one. Stale feed settings would load files wrongly.
SHARED_FOLDERS="data config/feeds"
# Task logs are on the shared mount, so that the UI shows them even after their host is lost.
SHARED_LOGS=/data/.dropflow-logs

is_second_host() { [ -f "$JOIN_FILE" ] && [ ! -s "$SECRETS_FILE" ]; }

# Whether several hosts work on the main host's folders. With a STORE they have no need to.
shares_folders() { [ -z "${STORE:-}" ] && { is_second_host || [ -n "${PRIVATE_ADDRESS:-}" ]; }; }

refuse_on_second_host() {
  ! is_second_host || die "This host only runs workers, since it has $JOIN_FILE. Run that on the main host."
}

offer_to_other_hosts() {
  rm -f "$OFFER_FILE"
  if [ -z "${PRIVATE_ADDRESS:-}" ] || ! uses_celery; then return 0; fi
  (umask 077 && print_offer >"$OFFER_FILE")
  if shares_folders; then prepare_shared_folders; fi
}

print_offer() {
  cat <<END
MAIN_STACK=$PROJECT
MAIN_AIRFLOW_VERSION=$AIRFLOW_VERSION
MAIN_POSTGRES=$PRIVATE_ADDRESS:$WAREHOUSE_PORT
MAIN_WEBSERVER=$PRIVATE_ADDRESS:$PORT
AIRFLOW__DROPFLOW__FAN_OUT=$AIRFLOW__DROPFLOW__FAN_OUT
STORE=$DROPFLOW_STORE
BROKER=$BROKER
PRIVATE_ADDRESS=$PRIVATE_ADDRESS
KUBE_CONTEXT=${KUBE_CONTEXT:+named}
WAREHOUSE_PASSWORD=$WAREHOUSE_PASSWORD
END
  if uses_rabbitmq; then
    printf '%s\n' "MAIN_RABBITMQ=$PRIVATE_ADDRESS:$RABBITMQ_PORT" "RABBITMQ_PASSWORD=$RABBITMQ_PASSWORD" \
      "CELERY_DB_PASSWORD=$CELERY_DB_PASSWORD"
  else
    printf '%s\n' "MAIN_REDIS=$PRIVATE_ADDRESS:$REDIS_PORT" "REDIS_PASSWORD=$REDIS_PASSWORD"
  fi
}

prepare_shared_folders() {
  local folder
  for folder in $SHARED_FOLDERS; do echo "$PROJECT" >"$folder/.dropflow-stack"; done
  if [ ! -d ".$SHARED_LOGS" ]; then # bring along the logs from before other hosts could join
    in_image --volume "${PROJECT}_logs:/opt/airflow/logs" --volume "$ROOT/data:/data" "$AIRFLOW_IMAGE" \
      cp -r --preserve=timestamps /opt/airflow/logs "$SHARED_LOGS" </dev/null
  fi
}
