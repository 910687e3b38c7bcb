"""Puts the Drops page in Airflow's UI. An installed package does this through its entry point instead."""

from dropflow.web.plugin import DropsPlugin as DropsPlugin
