"""One snapshot of the feeds, for `make status` and the Drops page."""
