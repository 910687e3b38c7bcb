"""Where Dropflow keeps its own copy of each file."""
