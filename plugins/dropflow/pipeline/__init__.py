"""Every file goes the same way: claim, unpack, read, judge, write, put away."""
