"""Where Airflow's hooks look for connections."""

import os


def read_connections_from_the_database() -> None:
    """For a command in a container that has the database's login. Otherwise only a task or a service may."""
    os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"
