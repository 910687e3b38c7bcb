"""Measures Dropflow beside stock Airflow. Run it with `make bench`."""
