"""Plain file-system steps, names and keys, which the folder source and the disk store share."""
