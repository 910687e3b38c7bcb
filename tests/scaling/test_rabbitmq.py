"""One stack on RabbitMQ, in order. A fault's length is the only fixed time here."""

import time
from pathlib import Path

import psycopg
import pytest
from dotenv import dotenv_values
from kombu import Connection, Queue

from tests.faults import engine
from tests.support.hosts import mount_shared_folders, take_offer
from tests.support.long_tasks import long_tasks
from tests.support.stack import docker, wait_until

pytestmark = pytest.mark.slow

SLOTS = 4
TIMEOUT_SECONDS = 5
# The server looks for late tasks once a tick, which by default is a minute.
SHORT_TIMEOUT = f"""
services:
  rabbitmq:
    environment:
      RABBITMQ_SERVER_START_ARGS: -rabbit consumer_timeout {TIMEOUT_SECONDS}000
        -rabbit channel_tick_interval 1000
"""
SLEEPERS = f"""
import time

from airflow.sdk import DAG, task

from dropflow import data_dir

with DAG("sleepers"):

    def sleep(ti):
        with open(data_dir() / "incoming" / f"{{ti.task_id}}.starts", "a") as starts:
            starts.write("started\\n")
        time.sleep({4 * TIMEOUT_SECONDS})

    task(sleep, task_id="usual")() >> task(sleep, task_id="own", queue="own")()
"""
TELL_WORKER = """
import os, socket
from celery import Celery
app = Celery(broker=os.environ["AIRFLOW__CELERY__BROKER_URL"])
app.conf.control_queue_exclusive = True
print(app.control.{}("{}", destination=["celery@" + socket.gethostname()], reply=True, timeout=20))
"""


@pytest.fixture(scope="module")
def main(network, clone):
    stack = clone(BROKER="rabbitmq", WORKER_SLOTS=SLOTS, PRIVATE_ADDRESS=network.address)
    (stack.root / "docker-compose.override.yaml").write_text(SHORT_TIMEOUT)
    stack.up()
    stack.add_feeds("orders")
    return stack


@pytest.fixture(scope="module")
def offer(main):
    return dotenv_values(main.root / ".local" / "worker.env")


def connect(offer, login=None):
    login = login or f"dropflow:{offer['RABBITMQ_PASSWORD']}"
    return Connection(f"amqp://{login}@{offer['MAIN_RABBITMQ']}/").connect()


def waiting(offer):
    with connect(offer) as connection:
        return connection.channel().queue_declare("default", passive=True).message_count


def tell_worker(stack, command, queue):
    assert "'ok'" in docker(
        "exec", engine.running(stack, "worker"), "python", "-c", TELL_WORKER.format(command, queue)
    )


def log_of(stack, service):
    return stack.run("scripts/compose", "logs", service).stdout


def test_it_takes_the_place_of_redis(main):
    assert main.containers("redis", stopped_too=True) == []
    run_id = main.trigger("double_mapped")
    assert main.finish("double_mapped", run_id) == "success"
    assert main.results("double_mapped", run_id)["total", -1] == 120
    status = " ".join(main.make("status").stdout.split())
    assert "rabbitmq healthy" in status and f"of {SLOTS} busy" in status


def test_the_server_is_as_strict_as_version_4_3_and_has_no_guest(offer):
    with pytest.raises(Exception, match="ACCESS_REFUSED"):
        connect(offer, "guest:guest")
    with pytest.raises(Exception, match="transient_nonexcl_queues"), connect(offer) as connection:
        Queue("transient", durable=False)(connection.channel()).declare()


def test_a_worker_is_told_no_other_secret_and_none_is_on_a_command_line(main, offer):
    generated = dotenv_values(main.root / ".secrets.env")
    told = docker("inspect", engine.running(main, "worker"))
    assert offer["RABBITMQ_PASSWORD"] in told
    assert [name for name, value in generated.items() if value in told] == []

    commands = "".join(docker("top", container, "-wwo", "pid,args") for container in main.containers())
    assert "beam" in commands
    assert offer["RABBITMQ_PASSWORD"] not in commands and offer["CELERY_DB_PASSWORD"] not in commands
    for database in ("airflow", "warehouse"):
        with pytest.raises(psycopg.OperationalError, match="permission denied"):
            psycopg.connect(
                f"postgresql://celery:{offer['CELERY_DB_PASSWORD']}@{offer['MAIN_POSTGRES']}/{database}"
            )


def test_a_task_outlasts_the_consumer_timeout_and_runs_once(main):
    main.add_dag("sleepers", SLEEPERS)
    tell_worker(main, "add_consumer", "own")
    run_id = main.trigger("sleepers")
    wait_until(lambda: main.states("sleepers", run_id).get(("usual", -1)) == "success", "the first task")
    assert "PRECONDITION_FAILED" not in log_of(main, "worker")

    assert main.finish("sleepers", run_id) == "success"
    assert "PRECONDITION_FAILED" in log_of(main, "worker"), "the timeout never struck the other queue"
    starts = [Path(main.data, "incoming", f"{task}.starts").read_text() for task in ("usual", "own")]
    assert starts == ["started\n"] * 2
    assert engine.inspect(engine.running(main, "worker"))["RestartCount"] == 0
    tell_worker(main, "cancel_consumer", "own")


def test_waiting_tasks_are_left_alone_files_pass_them_and_lost_ones_come_back(main, offer):
    sent = "SELECT external_executor_id FROM task_instance WHERE dag_id = %s AND state = 'queued'"
    with long_tasks(main, SLOTS + 5) as tasks:
        tasks.start()
        tasks.wait_for(running=SLOTS, queued=5)
        wait_until(lambda: waiting(offer) == 5, "the tasks to be sent")
        for number in range(4):
            main.drop("orders", f"beside{number}.csv", f"id\n-{number + 1}\n")
        assert {state for _, state, _ in main.ledger("orders", at_least=4)} == {"loaded"}

        before = {celery_id for (celery_id,) in main.metadata(sent, tasks.dag_id)}
        with connect(offer) as connection:
            channel = connection.channel()
            _, second = channel.basic_get("default"), channel.basic_get("default")
            channel.basic_ack(second.delivery_tag)
        lost = second.headers["id"]

        def sent_again():
            now = {celery_id for (celery_id,) in main.metadata(sent, tasks.dag_id)}
            return len(now) == 5 and lost not in now and now

        assert before - wait_until(sent_again, "the lost task to be sent again", timeout=60) == {lost}
        wait_until(lambda: waiting(offer) == 5, "five tasks in the queue")
        assert tasks.finish() == "success"


def test_tasks_outlive_a_server_that_dies_and_wait_while_it_is_away(main):
    rabbitmq = engine.running(main, "rabbitmq")
    with long_tasks(main, SLOTS + 2) as tasks:
        tasks.start()
        tasks.wait_for(running=SLOTS, queued=2)
        docker("kill", rabbitmq)
        try:
            later = main.trigger("double_static")
            assert "RabbitMQ does not answer" in main.make("status", check=False).stdout
            time.sleep(30)
        finally:
            docker("start", rabbitmq)
        assert tasks.finish() == "success"
    assert main.finish("double_static", later) == "success"
    assert main.metadata("SELECT max(try_number) FROM task_instance WHERE dag_id = %s", tasks.dag_id) == [
        (1,)
    ]
    assert engine.inspect(engine.running(main, "scheduler"))["RestartCount"] == 0


def test_a_worker_that_takes_no_work_is_restarted(main):
    engine.wait_until_healthy(main)
    worker = engine.running(main, "worker")
    tell_worker(main, "cancel_consumer", "default")
    run_id = main.trigger("cartesian_product")
    wait_until(lambda: engine.inspect(worker)["RestartCount"], "a restart", interval=1)
    assert main.finish("cartesian_product", run_id) == "success"


def test_a_second_host_joins(main, clone):
    main.up(WORKERS=0, REMOTE_SLOTS=SLOTS)
    second = clone()
    take_offer(second, main)
    mount_shared_folders(second, main)
    second.make("worker")

    main.drop("orders", "far.csv", "id\n1\n")
    assert ("far.csv", "loaded", 1) in main.ledger("orders", at_least=5)
    [(run_id,)] = main.sql("SELECT run_id FROM dropflow.files WHERE name = 'far.csv'")
    hosts = "SELECT hostname FROM task_instance WHERE run_id = %s AND task_id = 'load'"
    assert main.metadata(hosts, run_id) == [tuple(second.containers())]
    second.make("down")
    assert second.containers(stopped_too=True) == []


def test_going_back_to_redis_removes_it(main):
    (main.root / "docker-compose.override.yaml").unlink()
    main.configure(BROKER="redis")
    main.up()
    assert main.containers("rabbitmq", stopped_too=True) == []
    assert main.finish("double_mapped", main.trigger("double_mapped")) == "success"
