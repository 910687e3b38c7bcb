"""The sensor that waits for whole files and claims them."""

import time
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import BaseSensorOperator, Context, PokeReturnValue, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException
from airflow.triggers.base import StartTriggerArgs

from dropflow.airflow.batch import Batch, batch_of
from dropflow.airflow.connections import open_warehouses
from dropflow.airflow.trigger import DropTrigger
from dropflow.airflow.watch import Watch, own_folder, settles_soon
from dropflow.errors import DropflowError
from dropflow.feeds import Feed
from dropflow.pipeline.packing import pack
from dropflow.sources import ReadyFile, Rules
from dropflow.sources.readiness import DEFAULT_SETTLE_SECONDS
from dropflow.store import DiskStore, StoredFile

# While more files are about to settle, wait this long for them: a burst is then one run, not two.
_GATHER_SECONDS = 2.0
# Bounds a run's XCom. The rest are taken by the next run.
_MAX_FILES = 20_000


def fan_out() -> int:
    """How many tasks of one folder run at once."""
    return conf.getint("dropflow", "fan_out", fallback=4)


class DropSensor(BaseSensorOperator):
    """Waits for whole files in a folder, claims them, and returns batches for `.expand(batch=...)`.

    Files that an earlier run claimed and never put away are returned again, so the DAG must have
    `max_active_runs=1`. `soft_fail` skips on a timeout only; an error always fails.

    :param folder: the folder to watch, inside the data folder, such as "incoming/scans".
    :param feed: instead of `folder`, a feed's name. Its settings file then gives the next three.
    :param pattern: a glob on the file's name, in any letter case.
    :param done_marker: a suffix such as ".done": `a.csv` is taken only once `a.csv.done` exists.
    :param settle_seconds: how long a file must have been unchanged.
    :param deferrable: wait in the triggerer. Defaults to `[operators] default_deferrable`.
    :param poke_interval: seconds between looks.
    """

    def __init__(
        self,
        *,
        folder: str | None = None,
        feed: str | None = None,
        pattern: str = "*",
        done_marker: str | None = None,
        settle_seconds: float = DEFAULT_SETTLE_SECONDS,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        poke_interval: timedelta | float = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(poke_interval=poke_interval, **kwargs)
        if folder is not None and feed is None:
            self.watch = Watch(own_folder(folder), pattern, done_marker, settle_seconds)
        elif feed is not None and folder is None:
            self.watch = Watch(Feed(feed).source.path)
        else:
            raise ValueError("DropSensor takes either folder= or feed=.")
        if (dag := self.get_dag()) and dag.max_active_runs != 1:
            raise ValueError(f"DropSensor needs max_active_runs=1 on the DAG {self.dag_id}.")
        self.deferrable = deferrable
        # Going straight to the triggerer saves a worker's turn between one run and the next.
        self.start_from_trigger = deferrable
        if deferrable:
            trigger_class, trigger_kwargs = self._trigger().serialize()
            self.start_trigger_args = StartTriggerArgs(
                trigger_cls=trigger_class,
                trigger_kwargs=trigger_kwargs,
                next_method="execute_complete",
                timeout=timedelta(seconds=self.timeout),
            )

    def poke(self, context: Context) -> PokeReturnValue:
        batches = self._claim()
        return PokeReturnValue(is_done=bool(batches), xcom_value=batches)

    def execute(self, context: Context) -> Any:
        return self.execute_complete(context) if self.deferrable else super().execute(context)

    def execute_complete(self, context: Context, event: dict[str, Any] | None = None) -> list[Batch]:
        try:
            batches = self._claim()
        except DropflowError as error:
            raise AirflowFailException(str(error)) from None
        if not batches:
            remaining = timedelta(seconds=self.timeout) - (datetime.now(UTC) - context["ti"].start_date)
            if remaining <= timedelta(0):
                raise self._timed_out()
            self.defer(trigger=self._trigger(), method_name="execute_complete", timeout=remaining)
        return batches

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        # Under soft_fail the base class would turn real errors into skips as well.
        if next_method == "execute_complete":
            return self.execute_complete(context, **(next_kwargs or {}))
        if (next_kwargs or {}).get("error") == "Trigger timeout":
            raise self._timed_out()
        raise RuntimeError(f"The trigger failed: {next_kwargs}")

    def _timed_out(self) -> Exception:
        message = f"No file came to {self.watch.source.places.waiting} within {self.timeout:g} s."
        skip = self.soft_fail or self.never_fail
        return AirflowSkipException(message) if skip else AirflowSensorTimeout(message)

    def _trigger(self) -> DropTrigger:
        return DropTrigger(watch=asdict(self.watch), poke_interval=self.poke_interval)

    def _claim(self) -> list[Batch]:
        deadline = time.monotonic() + _GATHER_SECONDS
        rules, scan = self.watch.look()
        while settles_soon(scan) and time.monotonic() < deadline:
            time.sleep(max(scan.next_look or 0, 0.1 if scan.unsettled > 1 else 0))
            rules, scan = self.watch.look()
        source = self.watch.source
        left_claimed = len(DiskStore(source.places).claimed_keys())
        if not (scan.ready or left_claimed):
            return []
        files = self._claim_files(rules, scan.ready[: max(0, _MAX_FILES - left_claimed)])
        self.log.info("Claimed %d files from %s", len(files), source.places.waiting)
        return [batch_of(source.path, part) for part in pack(files, slots=fan_out(), in_order=rules.in_order)]

    def _claim_files(self, rules: Rules, ready: list[ReadyFile]) -> list[StoredFile]:
        # Here and not at the top, so that parsing the DAGs does not load Postgres's client.
        from dropflow.pipeline.claiming import claim_for_feed, claim_without_ledger

        if not (feed := self.watch.feed):
            return claim_without_ledger(self.watch.source, rules, ready)
        with open_warehouses() as warehouses:
            return claim_for_feed(warehouses, feed, rules, ready)
