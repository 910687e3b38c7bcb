"""The main job: an Airflow DAG for each folder in data/feeds/. See docs/feeds.md."""

from dropflow import feed_dags

feed_dags()
