"""Every file goes the same way: claim, unpack, read, shape, judge, write, put away."""
