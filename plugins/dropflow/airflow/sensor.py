"""The sensor that waits for whole files and claims them."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import BaseSensorOperator, Context, PokeReturnValue, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException
from airflow.triggers.base import StartTriggerArgs

from dropflow.airflow.batch import Batch, batch_of
from dropflow.airflow.looking import look
from dropflow.airflow.taking import is_claimed_by_task, take
from dropflow.airflow.trigger import DropTrigger
from dropflow.airflow.watch import Watch, own_folder
from dropflow.errors import DropflowError, ServerError
from dropflow.feeds import Feed
from dropflow.pipeline.packing import pack
from dropflow.settings import source as source_settings
from dropflow.sources.readiness import DEFAULT_SETTLE_SECONDS
from dropflow.store import bucket_of_store


def fan_out() -> int:
    """How many tasks of one folder run at once."""
    return conf.getint("dropflow", "fan_out", fallback=4)


class DropSensor(BaseSensorOperator):
    """Waits for whole files in a source, claims them, and returns batches for `.expand(batch=...)`.

    Files that an earlier run claimed and never put away are returned again, so the DAG must have
    `max_active_runs=1`. `soft_fail` skips on a timeout only; an error always fails.

    :param folder: the folder to watch, inside the data folder, such as "incoming/scans".
    :param url: instead of `folder`, such as "s3://bucket/in/" or "sftp://host/in/". The warehouse remembers
        which versions this task has taken.
    :param connection: the Airflow connection for `url`.
    :param after: what becomes of a file at `url` once it is archived: "keep", "move" or "delete".
    :param feed: instead of `folder`, a feed's name. Its settings file then gives the next three.
    :param pattern: a glob on the file's name, in any letter case.
    :param done_marker: a suffix such as ".done": `a.csv` is taken only once `a.csv.done` exists.
    :param settle_seconds: how long a file must have been unchanged.
    :param deferrable: wait in the triggerer. Defaults to `[operators] default_deferrable`. With the store in
        a bucket, the wait for a folder or a feed is always there, since only the main host sees them.
    :param poke_interval: seconds between looks: by default 1, and 10 for `url`. A deferred sensor also
        looks as soon as its folder changes.
    """

    def __init__(
        self,
        *,
        folder: str | None = None,
        url: str | None = None,
        connection: str | None = None,
        after: str = "keep",
        feed: str | None = None,
        pattern: str = "*",
        done_marker: str | None = None,
        settle_seconds: float = DEFAULT_SETTLE_SECONDS,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        poke_interval: timedelta | float | None = None,
        **kwargs: Any,
    ) -> None:
        if poke_interval is None:
            poke_interval = source_settings.DEFAULT_EVERY_SECONDS if url else 1
        super().__init__(poke_interval=poke_interval, **kwargs)
        if [folder, url, feed].count(None) != 2:
            raise ValueError("DropSensor takes one of folder=, url= and feed=.")
        if folder is not None:
            self.watch = Watch(own_folder(folder), pattern, done_marker, settle_seconds)
        elif feed is not None:
            self.watch = Watch(Feed(feed).folder.path)
        else:
            given = {
                "url": url,
                "connection": connection,
                "after": after,
                "every_seconds": self.poke_interval,
            }
            path = f"sources/{self.dag_id}/{self.task_id}"
            self.watch = Watch(path, pattern, done_marker, settle_seconds, source_settings.parse(given))
        deferrable = deferrable or bool(bucket_of_store() and not url)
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
        problem = None if is_claimed_by_task(self.watch) else look(self.watch, 0, in_store_too=False).problem
        batches = self._claim(problem)
        return PokeReturnValue(is_done=bool(batches), xcom_value=batches)

    def execute(self, context: Context) -> Any:
        return self.execute_complete(context) if self.deferrable else super().execute(context)

    def execute_complete(self, context: Context, event: dict[str, Any] | None = None) -> list[Batch]:
        event = event or {}
        try:
            batches = self._claim(event.get("error"), event.get("renamed", ()))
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
        place = self.watch.remote["url"] if self.watch.remote else self.watch.path
        message = f"No file came to {place} within {self.timeout:g} s."
        skip = self.soft_fail or self.never_fail
        return AirflowSkipException(message) if skip else AirflowSensorTimeout(message)

    def _trigger(self) -> DropTrigger:
        return DropTrigger(watch=asdict(self.watch), poke_interval=self.poke_interval)

    def _claim(self, problem: str | None, renamed: Sequence[str] = ()) -> list[Batch]:
        """:param problem: what the look met. A task that can look for itself does so."""
        taken = take(self.watch, renamed)
        if taken.files:
            self.log.info("Claimed %d files for %s", len(taken.files), self.watch.path)
        elif problem and not is_claimed_by_task(self.watch):
            raise ServerError(problem)
        parts = pack(taken.files, slots=fan_out(), in_order=taken.in_order)
        return [batch_of(self.watch.path, part) for part in parts]
