"""The Drops page inside Airflow's UI."""
