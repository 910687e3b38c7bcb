"""The Drops page inside Airflow's UI."""

ROUTE = "drops"
