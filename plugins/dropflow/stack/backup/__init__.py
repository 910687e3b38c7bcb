"""Writing the stack to one archive, and bringing it back."""
