"""Work that every task would do again, since each is a fresh fork. The worker does it once, before it forks.

Nothing here may start a thread or open a connection, which a fork would not get whole.
"""

import pkgutil
from importlib import import_module

from dropflow import pipeline
from dropflow.airflow.batch import LABEL_TEMPLATE
from dropflow.airflow.feed_dag import feed_dag
from dropflow.airflow.internals import command
from dropflow.feeds import Feed
from dropflow.pipeline import warming

PRELOADED = (
    "dropflow.airflow.drop_task",
    "dropflow.ledger.reports",
    "dropflow.stack.bundle",
    *(module.name for module in pkgutil.iter_modules(pipeline.__path__, "dropflow.pipeline.")),
)


def warm_up() -> None:
    command.preload_for_tasks()
    for module in PRELOADED:
        import_module(module)
    warming.warm_up()
    # Airflow and Jinja build their parsers on first use too.
    feed_dag(Feed("warm")).get_template_env().from_string(LABEL_TEMPLATE).render(drop_label="")
