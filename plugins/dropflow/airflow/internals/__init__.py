"""All that touches Airflow's private code or tables. `gate` says which versions of Airflow that is for."""
