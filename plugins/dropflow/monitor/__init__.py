"""One snapshot of the feeds, for `make status`, the Drops page, metrics and alerts."""
