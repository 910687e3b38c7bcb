"""All that touches Airflow's private code or tables."""
