"""What runs the services of the Compose stack. An Airflow that only installs the provider needs none of it."""
