"""The stack's settings from .env: their types, their checks, and the sizes that follow from them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Literal, Self

from dropflow.errors import DropflowError
from dropflow.files.places import STORE_CONNECTION

Executor = Literal["CeleryExecutor", "LocalExecutor", "KubernetesExecutor"]
Broker = Literal["redis", "rabbitmq"]

# The Celery queue and the pool of the feeds' tasks.
FEED_LANE = "dropflow_feeds"
# How many tasks may be in flight in the user's own pools, beside those in Airflow's default pool.
_OWN_POOLS = 512
# How many of the user's tasks may be pods at once, unless PARALLELISM says.
_PODS = 16
_PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")
_LAST_PORT = 65535
# Airflow's log handler splits the address as a URL, so the prefix is kept to plain characters.
_STORE = re.compile(r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/(?!\.\.?(/|$))[A-Za-z0-9._=-]+)*")
# Short enough for the second namespace, whose name has "-operator" added.
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,52}[a-z0-9])?")
_REPOSITORY = re.compile(r"([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*")


@dataclass(frozen=True)
class Sizes:
    """How much runs at once.

    :param default_pool: the user's tasks that may be queued or running.
    :param feed_pool: the same for the feeds' tasks, or 0 if they have no slots of their own.
    :param parallelism: Airflow's cap on all pools together. A full default pool must not reach it.
    :param fan_out: the tasks of one feed.
    """

    worker_slots: int
    default_pool: int
    feed_pool: int
    parallelism: int
    fan_out: int


@dataclass(frozen=True)
class StackSettings:
    """.env explains each of these. None stands for `auto`, or for a setting left empty."""

    port: int
    warehouse_port: int
    redis_port: int
    rabbitmq_port: int
    executor: Executor
    broker: Broker
    store: str | None
    workers: int
    triggerers: int
    worker_slots: int | None
    feed_slots: int
    parallelism: int | None
    remote_slots: int
    fan_out: int | None
    stop_seconds: int
    keep_logs_days: int
    keep_history_days: int
    keep_feed_runs: int
    prune_every_seconds: int
    private_address: IPv4Address | None
    has_cluster: bool
    namespace: str

    @classmethod
    def read(cls, given: Mapping[str, str]) -> Self:
        def number(name: str, default: int, least: int = 0, most: int = 99999) -> int:
            text = given.get(name) or str(default)
            if not re.fullmatch(r"0|[1-9][0-9]*", text) or not least <= int(text) <= most:
                raise DropflowError(f"{name} is '{text}'; it must be a whole number from {least} to {most}.")
            return int(text)

        def number_or_auto(name: str) -> int | None:
            return None if given.get(name, "") in ("", "auto") else number(name, 1, least=1)

        warehouse_port = number("WAREHOUSE_PORT", 5433, 1, _LAST_PORT)
        settings = cls(
            port=number("PORT", 8080, 1, _LAST_PORT),
            warehouse_port=warehouse_port,
            redis_port=number("REDIS_PORT", warehouse_port + 1, 1, _LAST_PORT),
            rabbitmq_port=number("RABBITMQ_PORT", warehouse_port + 1, 1, _LAST_PORT),
            executor=_executor(given.get("EXECUTOR") or "CeleryExecutor"),
            broker=_broker(given.get("BROKER") or "redis"),
            store=_store(given.get("STORE", "")),
            workers=number("WORKERS", 1),
            triggerers=number("TRIGGERERS", 1),
            worker_slots=number_or_auto("WORKER_SLOTS"),
            feed_slots=number("FEED_SLOTS", 1),
            parallelism=number_or_auto("PARALLELISM"),
            remote_slots=number("REMOTE_SLOTS", 0),
            fan_out=number_or_auto("AIRFLOW__DROPFLOW__FAN_OUT"),
            stop_seconds=number("STOP_SECONDS", 120),
            keep_logs_days=number("KEEP_LOGS_DAYS", 0),
            keep_history_days=number("KEEP_HISTORY_DAYS", 0),
            keep_feed_runs=number("KEEP_FEED_RUNS", 5000, most=10**8),
            prune_every_seconds=number("PRUNE_EVERY_SECONDS", 3600, 1, 10**8),
            private_address=_private_address(given.get("PRIVATE_ADDRESS", "")),
            has_cluster=bool(given.get("KUBE_CONTEXT")),
            namespace=given.get("KUBE_NAMESPACE") or "dropflow",
        )
        if settings.port == settings.warehouse_port:
            raise DropflowError(f"PORT and WAREHOUSE_PORT are both {settings.port}; they must differ.")
        if settings.private_address and settings.executor == "LocalExecutor":
            raise DropflowError("With PRIVATE_ADDRESS, workers on other hosts need EXECUTOR=CeleryExecutor.")
        if settings.has_cluster or settings.executor == "KubernetesExecutor":
            settings._check_cluster(given)
        return settings

    def _check_cluster(self, given: Mapping[str, str]) -> None:
        if not self.has_cluster:
            raise DropflowError("KUBE_CONTEXT is empty; KubernetesExecutor needs it to name a cluster.")
        if self.executor == "LocalExecutor":
            raise DropflowError("EXECUTOR is LocalExecutor, which cannot be used with KUBE_CONTEXT.")
        if not self.store:
            raise DropflowError("STORE is empty; pods share no disk, so they need it for files and logs.")
        if not self.private_address:
            raise DropflowError("PRIVATE_ADDRESS is empty; pods need it to reach Airflow and the warehouse.")
        if not _NAMESPACE.fullmatch(self.namespace):
            raise DropflowError(
                f"KUBE_NAMESPACE is '{self.namespace}'; it must be up to 54 of a-z, 0-9 and hyphens."
            )
        if (image := given.get("POD_IMAGE")) and not _REPOSITORY.fullmatch(image):
            raise DropflowError("POD_IMAGE must be a name with no tag, such as registry.example/team/tasks.")
        if self.executor == "KubernetesExecutor" and given.get("DOCKER_SOCKET"):
            raise DropflowError("DOCKER_SOCKET is set, and pods cannot reach this host's Docker. Empty it.")

    @property
    def executors(self) -> str:
        """As Airflow takes them. The first runs each task that asks for no other."""
        is_beside_celery = self.has_cluster and self.executor == "CeleryExecutor"
        return "CeleryExecutor,KubernetesExecutor" if is_beside_celery else self.executor

    def sizes(self, cores: int) -> Sizes:
        slots = self.worker_slots or min(max(2 * cores, 4), 16)
        if self.executor == "CeleryExecutor":
            total = slots * self.workers + self.remote_slots
            # More than the slots, so that a slot that comes free finds a task already queued.
            default_pool = self.parallelism or max(2 * total, 32)
            feed_pool = 2 * (total + self.feed_slots * max(self.workers, 1)) if self.feed_slots else 0
            parallelism = default_pool + feed_pool + _OWN_POOLS
        elif self.executor == "KubernetesExecutor":
            total = default_pool = self.parallelism or _PODS
            feed_pool = total if self.feed_slots else 0
            parallelism = default_pool + feed_pool + _OWN_POOLS
        else:
            # Here each task in flight is a process. PARALLELISM=1 promises one task at a time.
            total = default_pool = self.parallelism or slots
            kept = self.feed_slots if total > 1 else 0
            parallelism = total + kept
            feed_pool = parallelism if kept else 0
        # One feed takes half the slots at most, so a flood in it holds up no other.
        return Sizes(slots, default_pool, feed_pool, parallelism, self.fan_out or max(total // 2, 1))


def _executor(text: str) -> Executor:
    match text:
        case "CeleryExecutor" | "LocalExecutor" | "KubernetesExecutor":
            return text
    raise DropflowError(
        f"EXECUTOR is '{text}'; it must be CeleryExecutor, LocalExecutor or KubernetesExecutor."
    )


def _broker(text: str) -> Broker:
    match text:
        case "redis" | "rabbitmq":
            return text
    raise DropflowError(f"BROKER is '{text}'; it must be redis or rabbitmq.")


def _store(text: str) -> str | None:
    if text and not _STORE.fullmatch(text.removesuffix("/")):
        # The value is not shown, because someone may have written keys in it.
        raise DropflowError(
            "STORE must be empty, s3://bucket or s3://bucket/prefix, with letters, digits and . _ = - in the "
            f"prefix. Its keys and endpoint belong in the connection '{STORE_CONNECTION}'."
        )
    return text.removesuffix("/") or None


def _private_address(text: str) -> IPv4Address | None:
    if not text:
        return None
    with suppress(ValueError):
        if any(IPv4Address(text) in IPv4Network(network) for network in _PRIVATE_NETWORKS):
            return IPv4Address(text)
    raise DropflowError(
        f"PRIVATE_ADDRESS is '{text}'; it must be this host's address in {', '.join(_PRIVATE_NETWORKS)}."
    )
