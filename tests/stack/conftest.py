"""Airflow reads its settings on import, so these are set before any test here imports it."""

import os
import tempfile

from dotenv import dotenv_values

from tests.support.stack import CHECKOUT

_HOME = tempfile.TemporaryDirectory(prefix="dropflow-airflow-")
os.environ["AIRFLOW_HOME"] = _HOME.name
os.environ.update(
    {name: value for name, value in dotenv_values(CHECKOUT / ".env").items() if "AIRFLOW__" in name}
)
