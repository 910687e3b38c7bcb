# The services' environment, the same for containers and for `make local`.

export REDIS_PORT=${REDIS_PORT:-}
if [[ -z $REDIS_PORT && $WAREHOUSE_PORT =~ ^[0-9]+$ ]]; then REDIS_PORT=$((10#$WAREHOUSE_PORT + 1)); fi

# size_stack CORES
size_stack() {
  local slots=$WORKER_SLOTS total parallelism=$PARALLELISM
  [[ $WORKERS =~ ^[0-9]+$ && $TRIGGERERS =~ ^[0-9]+$ ]] || die "WORKERS and TRIGGERERS must be whole numbers."
  [[ "$slots $parallelism" =~ ^(auto|[1-9][0-9]*)\ (auto|[1-9][0-9]*)$ ]] ||
    die "WORKER_SLOTS and PARALLELISM must be auto or a number above 0."
  if [ "$slots" = auto ]; then slots=$(($1 < 2 ? 4 : $1 > 8 ? 16 : 2 * $1)); fi
  case $EXECUTOR in
    CeleryExecutor)
      total=$((slots * WORKERS + ${REMOTE_SLOTS:-0}))
      # More than the slots, so that a slot that comes free finds a task already queued.
      if [ "$parallelism" = auto ]; then parallelism=$((total > 16 ? 2 * total : 32)); fi
      ;;
    LocalExecutor)
      if [ "$parallelism" = auto ]; then parallelism=$slots; fi
      total=$parallelism
      ;;
    *) die "EXECUTOR is '$EXECUTOR'; it must be CeleryExecutor or LocalExecutor." ;;
  esac
  export AIRFLOW__CORE__EXECUTOR=$EXECUTOR AIRFLOW__CORE__PARALLELISM=$parallelism
  export AIRFLOW__CELERY__WORKER_CONCURRENCY=$slots
  # One feed takes half the slots at most, so a flood in it holds up no other.
  export AIRFLOW__DROPFLOW__FAN_OUT=${AIRFLOW__DROPFLOW__FAN_OUT:-$((total > 1 ? total / 2 : 1))}
}

# connect_services POSTGRES REDIS WEBSERVER, each as host:port
connect_services() {
  export AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=postgresql+psycopg2://airflow:$AIRFLOW_DB_PASSWORD@$1/airflow
  export DROPFLOW_WAREHOUSE=postgresql://warehouse:$WAREHOUSE_PASSWORD@$1/warehouse
  export DROPFLOW_POSTGRES_ADMIN=postgresql://postgres:$POSTGRES_PASSWORD@$1/postgres
  export AIRFLOW__CORE__FERNET_KEY=$FERNET_KEY AIRFLOW__API_AUTH__JWT_SECRET=$JWT_SECRET
  export AIRFLOW__API__SECRET_KEY=$API_SECRET_KEY
  connect_tasks "$2" "$3"
}

# connect_tasks REDIS WEBSERVER
connect_tasks() {
  # Results go to Redis too, so a worker needs no login to Airflow's database.
  export AIRFLOW__CELERY__BROKER_URL=redis://:$REDIS_PASSWORD@$1/0
  export AIRFLOW__CELERY__RESULT_BACKEND=redis://:$REDIS_PASSWORD@$1/1
  export AIRFLOW__CORE__EXECUTION_API_SERVER_URL=http://$2/execution/
}

# The environment of `make local`, whose state is under .local/.
use_local_processes() {
  load_secrets
  size_stack "$(getconf _NPROCESSORS_ONLN)"
  connect_services "127.0.0.1:$WAREHOUSE_PORT" "127.0.0.1:$REDIS_PORT" "127.0.0.1:$PORT"
  export AIRFLOW_HOME=$ROOT AIRFLOW_CONFIG=$ROOT/config/airflow.cfg PYTHONPATH=$ROOT/plugins DROPFLOW_DATA=$ROOT/data
  export AIRFLOW__LOGGING__BASE_LOG_FOLDER=$ROOT/.local/logs
  export AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY=$ROOT/.local/logs/dag_processor
  export DROPFLOW_PROJECT=$ROOT DROPFLOW_BACKUPS=$ROOT/backups
  export AIRFLOW__API__HOST=127.0.0.1 AIRFLOW__API__PORT=$PORT
  # Debian keeps Postgres's server programs off the PATH.
  PATH=$(scripts/venv stack)/bin:$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
}

local_is_running() { kill -0 "$(cat .local/pid 2>/dev/null)" 2>/dev/null; }
