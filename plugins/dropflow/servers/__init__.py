"""Clients for S3 and SFTP, from Airflow's connections and providers, and their errors in plain words.

Airflow and the clients are slow to import, so that waits until a server is used.
"""
