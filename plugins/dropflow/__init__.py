"""Dropflow: drop a file, get rows."""
