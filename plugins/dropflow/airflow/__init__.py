"""Where Dropflow meets Airflow: the sensor, its trigger, and the tasks and DAGs built on them."""
